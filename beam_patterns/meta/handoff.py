"""Records from one job of a chain to the next, as Avro."""

from collections.abc import Callable, Mapping
from typing import Any

import apache_beam as beam

from beam_patterns._core.block import Block, Objects
from beam_patterns._core.handover import Known, Pack, Unpack
from beam_patterns._core.pattern import MapBlocks, Records
from beam_patterns._core.records import fields_of, has_named_fields
from beam_patterns.errors import PatternError
from beam_patterns.io.read import Read
from beam_patterns.io.write import Write

# Avro holds records, so a tuple or a lone value travels as the one field of one.
_OURS = "beam_patterns_"
_TUPLE, _VALUE = f"{_OURS}tuple", f"{_OURS}value"
_SPELLED_OUT = f"{_OURS}x"  # then, in hexadecimal, a name that Avro does not allow


class WriteHandoff(beam.PTransform[Records, Any]):
    def __init__(self, folder: str, record_type: type | None) -> None:
        super().__init__()
        self._folder = folder
        self._record_type = record_type

    def expand(self, records: Records) -> Any:
        if self._record_type is None:
            records = records | Pack() | "Wrap" >> MapBlocks(_wrapped) | Unpack()
        return records | "Write" >> Write(self._folder, format="avro")


class ReadHandoff(beam.PTransform[Any, Records]):
    def __init__(self, folder: str, record_type: type | None) -> None:
        super().__init__()
        self._folder = folder
        self._record_type = record_type

    def expand(self, begin: Any) -> Records:
        records = begin | "Read" >> Read(self._folder, output_type=self._record_type)
        known = Known.of(records)
        if known.fields is not None and not any(f.startswith(_OURS) for f in known.fields):
            return records
        unpack = Unpack(element_type=Any, known=Known(known.size))
        return records | Pack() | "Unwrap" >> MapBlocks(_unwrapped) | unpack


def _wrapped(block: Block) -> Block:
    if len(block) and not block.is_table():
        block = Objects(list(map(_as_dict, block.records())))
    return _respelled(block, _for_avro)


def _respelled(block: Block, spell: Callable[[str], str]) -> Block:
    names = {name: spell(name) for name in block.schema()}
    return block if list(names) == list(names.values()) else block.renamed(names)


def _for_avro(name: str) -> str:
    is_allowed = not isinstance(name, str) or (name.isascii() and name.isidentifier())
    return name if is_allowed else _SPELLED_OUT + name.encode().hex()


def _from_avro(name: str) -> str:
    spelling = name.removeprefix(_SPELLED_OUT)
    return name if spelling == name else bytes.fromhex(spelling).decode()


def _as_dict(record: Any) -> Any:
    if isinstance(record, Mapping):
        return record
    if has_named_fields(type(record)):
        raise PatternError(
            f"its records are of the type {type(record).__name__}, and would reach the next job as "
            "dicts; give dicts, or add the job with output_type="
        )
    return {_TUPLE: fields_of(record)} if isinstance(record, tuple) else {_VALUE: record}


def _unwrapped(block: Block) -> Block:
    fields = list(block.schema())
    if {_TUPLE, _VALUE}.isdisjoint(fields):
        return _respelled(block, _from_avro)
    if len(fields) > 1:
        raise PatternError("a job's records must be all dicts, all tuples or all single values")
    values = block.field(fields[0]).to_list()
    return Objects(values if _VALUE in fields else [tuple(each.values()) for each in values])
