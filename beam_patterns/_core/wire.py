"""How blocks cross a shuffle or go to disk.

Columns, and records that make a table, travel as Arrow IPC with LZ4. Other objects travel in the
coder registered for their type, if there is one, and otherwise in one pickle for the whole block.
Nothing here is a stored format: these bytes never outlive their job.
"""

import copyreg
import functools
import io
import pickle
from collections.abc import Callable
from typing import Any

import polars as pl
import pyarrow as pa
from apache_beam import coders
from apache_beam.internal.cloudpickle import cloudpickle

from beam_patterns._core.block import Block
from beam_patterns._core.values import WITHOUT_VIEWS, frame_of, holds_text, objects

_ROWS_TO_NARROW = 4096


def dumps(value: Any) -> bytes:
    try:
        return _pickle(pickle.Pickler, value)
    except (pickle.PicklingError, AttributeError):
        # Types from a function, or from the driver's __main__, have no name that a worker knows.
        return _pickle(cloudpickle.CloudPickler, value)


loads = pickle.loads


def _pickle(pickler_type: Any, value: Any) -> bytes:
    coder_of = functools.cache(coders.registry.get_coder)
    reducers = {pl.DataFrame: _reduce_frame} | {
        kind: functools.partial(_reduce_coded, coder_of)
        for kind, coder_type in coders.registry.get_custom_type_coder_tuples()
        # Beam registers RowCoder for types of its own accord, and pickle is faster and exact.
        if coder_type not in (BlockCoder, coders.RowCoder)
    }
    inherited = (
        copyreg.dispatch_table if pickler_type is pickle.Pickler else pickler_type.dispatch_table
    )
    # A pickler reads its table once, from its class, as it is created.
    table = {"dispatch_table": {**inherited, **reducers}}
    buffer = io.BytesIO()
    type("Pickler", (pickler_type,), table)(buffer, protocol=pickle.HIGHEST_PROTOCOL).dump(value)
    return buffer.getvalue()


def _reduce_coded(coder_of: Callable[[type], coders.Coder], record: Any) -> tuple[Any, ...]:
    coder = coder_of(type(record))
    return _decode, (coder, coder.encode(record))


def _decode(coder: coders.Coder, encoded: bytes) -> Any:
    return coder.decode(encoded)


def _reduce_frame(frame: pl.DataFrame) -> tuple[Any, ...]:
    native = [column for column in frame if column.dtype != pl.Object]
    held = {column.name: column.to_list() for column in frame if column.dtype == pl.Object}
    # LZ4 is at its slowest on the zeros of small integers.
    is_long = frame.height >= _ROWS_TO_NARROW
    narrowed = {c.name: c.dtype for c in native if is_long and c.dtype in (pl.Int64, pl.Decimal)}
    native = [c.to_physical().shrink_dtype() if c.name in narrowed else c for c in native]
    # With views, each piece of a nested column would carry the text of all the pieces.
    nests_text = any(column.dtype.is_nested() and holds_text(column.dtype) for column in native)
    level = WITHOUT_VIEWS if nests_text else None
    ipc = pl.DataFrame(native).write_ipc_stream(None, compat_level=level).getvalue()
    # One call of Arrow's LZ4 is faster than the compression that Polars offers.
    packed = pa.compress(ipc, "lz4_raw", asbytes=True)
    return _restore_frame, (frame.columns, frame.height, packed, len(ipc), held, narrowed)


def _restore_frame(
    names: list[str],
    height: int,
    packed: bytes,
    size: int,
    held: dict[str, list[Any]],
    narrowed: dict[str, pl.DataType],
) -> pl.DataFrame:
    ipc = pa.decompress(packed, size, "lz4_raw", asbytes=True)
    columns = pl.read_ipc_stream(ipc).to_dict()
    columns |= {name: _widened(columns[name], dtype) for name, dtype in narrowed.items()}
    columns |= {name: objects(values, name) for name, values in held.items()}
    return frame_of([columns[name] for name in names], height)


def _widened(whole: pl.Series, dtype: pl.DataType) -> pl.Series:
    if dtype.is_decimal():
        return whole.cast(pl.Int128).reinterpret(dtype=dtype)
    return whole.cast(dtype)


class Portable:
    """A base for small values that Beam pickles, whose frames may hold users' objects."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore_portable, (type(self), dumps(vars(self)))


def _restore_portable(kind: type, state: bytes) -> Any:
    return kind(**loads(state))


class BlockCoder(coders.Coder):
    def encode(self, value: Block) -> bytes:
        return dumps(value.compact())

    def decode(self, encoded: bytes) -> Any:
        return loads(encoded)

    def estimate_size(self, value: Block) -> int:
        # Beam samples sizes between fused steps, and would otherwise encode the block to do so.
        return value.nbytes

    def to_type_hint(self) -> type:
        return Block


coders.registry.register_coder(Block, BlockCoder)
