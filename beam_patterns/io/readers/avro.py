"""Avro files. Polars decodes the schemas that it can, and fastavro the rest."""

from collections.abc import Iterable, Iterator
from io import BytesIO
from typing import Any

import fastavro
import polars as pl
from fastavro.read import SchemaResolutionError

from beam_patterns._core.values import frame_of, objects
from beam_patterns.errors import PatternError
from beam_patterns.io.files import File, open_file
from beam_patterns.io.readers.avro_columns import Table
from beam_patterns.io.readers.avro_container import Block, Container, damage, repack
from beam_patterns.io.readers.avro_evolution import Evolution
from beam_patterns.io.readers.base import Options, Plan, Reader, Split, Survey
from beam_patterns.serialization.decoding import Decoders
from beam_patterns.serialization.derive import schema_of
from beam_patterns.serialization.scalars import Convert
from beam_patterns.serialization.schemas import Schema, parse, portable

_BATCH_BYTES = 4 << 20


class AvroReader(Reader):
    """Reads the blocks that begin in a split, resolved to `reader_schema` if there is one."""

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        asked, cls = options.reader_schema, options.output_type
        self._typed = typed_schema(cls) if cls and asked in (None, cls) else None
        self._asked = self._typed if asked is None else schema_of(asked)

    def survey(self, split: Split) -> Survey:
        with open_file(split.file.path) as stream:
            written = Container(stream, split.file).schema
        decoder = _Decoder(split.file.path, written, self._asked, _builders(self._typed))
        return Survey(decoder.dtypes, self.size_in_memory(split))

    def read(self, split: Split, plan: Plan) -> Iterator[pl.DataFrame]:
        path = split.file.path
        with open_file(path) as stream:
            container = Container(stream, split.file)
            decoder = _Decoder(path, container.schema, self._asked, _builders(self._typed))
            for blocks in _batches(container.blocks(split.start, split.stop)):
                with damage(split.file, f"the blocks from byte {blocks[0].offset}"):
                    frame = decoder.decode(blocks)
                yield plan.conform(frame, path)


class _Decoder:
    """Turns the blocks of one file into frames."""

    def __init__(
        self, path: str, written: Schema, asked: Schema | None, builders: dict[str, Convert]
    ) -> None:
        self._writer = Table(written)
        self._reader = Table(written if asked is None else asked)
        self._evolves = asked is not None
        self._evolution = Evolution(self._writer, self._reader, path)
        self._builders = builders
        self._is_columnar = self._writer.stored and self._evolution.keeps_columns() and not builders
        self.dtypes = {
            name: pl.Object() if name in builders else column.dtype
            for name, column in self._reader.columns.items()
        }

    def decode(self, blocks: list[Block]) -> pl.DataFrame:
        columns = self._by_polars(blocks) if self._is_columnar else self._by_fastavro(blocks)
        rows = sum(block.num_records for block in blocks)
        for name, default in self._evolution.defaults.items():
            columns[name] = self._column(name, [default] * rows)
        return frame_of([columns[name] for name in self.dtypes], rows)

    def _by_polars(self, blocks: list[Block]) -> dict[str, pl.Series]:
        frame = pl.read_avro(repack(blocks, self._writer.stored))
        columns = {}
        for name, source in self._evolution.sources.items():
            columns[name] = self._reader.columns[name].finish(frame[source].alias(name))
            self._evolution.check_nulls(columns[name])
        return columns

    def _by_fastavro(self, blocks: list[Block]) -> dict[str, pl.Series]:
        reader = fastavro.reader(
            repack(blocks, portable(self._writer.schema)),
            self._reader.schema if self._evolves else None,
            return_named_type=bool(self._builders),
        )
        try:
            rows: list[Any] = list(reader)
        except SchemaResolutionError as error:
            raise self._evolution.mismatch("", f"cannot be resolved: {error}") from None
        names = self._evolution.sources
        return {name: self._column(name, [row[name] for row in rows]) for name in names}

    def _column(self, name: str, values: list[Any]) -> pl.Series:
        if build := self._builders.get(name):
            return objects(list(map(build, values)), name)
        return pl.Series(name, values, dtype=self.dtypes[name])


def frames_in(data: bytes) -> Iterator[pl.DataFrame]:
    """The records of an Avro file that is in memory."""
    file = File("<memory>", len(data))
    container = Container(BytesIO(data), file)
    decoder = _Decoder(file.path, container.schema, None, {})
    return map(decoder.decode, _batches(container.blocks(0, file.size)))


def typed_schema(record_type: type) -> Schema | None:
    """The schema of a record type, if plain values will not do for some of its fields."""
    try:
        schema = schema_of(record_type)
    except PatternError:
        return None  # A field such as `Any` has no schema, and takes plain values.
    return schema if _builders(schema) else None


def _builders(schema: Schema | None) -> dict[str, Convert]:
    """What makes the value of each field that holds a record, enum, UUID, set or tuple."""
    if schema is None:
        return {}
    record, named = parse(schema)
    decoders = Decoders(named)
    steps = {field["name"]: decoders.compile(field["type"]) for field in record.get("fields", ())}
    return {name: step for name, step in steps.items() if step}


def _batches(blocks: Iterable[Block]) -> Iterator[list[Block]]:
    batch: list[Block] = []
    size = 0
    for block in blocks:
        batch.append(block)
        size += len(block.bytes_.getvalue())
        if size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
