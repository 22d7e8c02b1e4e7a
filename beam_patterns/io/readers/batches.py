"""Reading a batch of splits. Small files are joined, as each block has a fixed cost."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl

from beam_patterns._core.values import stack
from beam_patterns.errors import PatternError
from beam_patterns.io.readers.base import Load, Plan, Reader, Reject, Split, Unread

#: Small files are read into one block until it takes about this much memory.
_BLOCK_BYTES = 8 << 20


def read_batch(splits: Iterable[Split], reader: Reader, plan: Plan) -> Iterator[Unread | Reject]:
    """The records of `splits`, with the fields that their folders supply."""
    held: list[tuple[str, Unread]] = []
    size = 0
    for split in splits:
        for part in reader.read(split, plan):
            if isinstance(part, Reject):
                yield part
                continue
            part = part if isinstance(part, Unread) else _at_hand(part)
            held.append((split.file.path, part))
            # The guess from a file's size is far too low if the file is packed tightly.
            values = part.rows * len(plan.columns)
            size += max(reader.size_in_memory(split), int(values * max(8, part.value_size)))
            if size >= _BLOCK_BYTES:
                yield _joined(held, reader, plan)
                held, size = [], 0
    if held:
        yield _joined(held, reader, plan)


def _at_hand(frame: pl.DataFrame) -> Unread:
    value_size = frame.estimated_size() / max(1, frame.height * frame.width)
    return Unread(len(frame), partial(_pick, frame), value_size)


def _pick(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    return pl.DataFrame([frame.get_column(name) for name in names])


def _joined(held: Sequence[tuple[str, Unread]], reader: Reader, plan: Plan) -> Unread:
    loads = []
    for _, alike in itertools.groupby(held, lambda pair: plan.restored.get(pair[0], {}).keys()):
        paths, parts = zip(*alike, strict=True)
        load = _in_turn(reader.fewer([part.load for part in parts]))
        if (supplied := _from_folders(paths, plan)).width:
            load = partial(_fill, load, supplied, [part.rows for part in parts])
        loads.append(load)
    rows = sum(part.rows for _, part in held)
    value_size = sum(part.value_size * part.rows for _, part in held) / max(1, rows)
    return Unread(rows, _in_turn(loads), value_size)


def _in_turn(loads: Sequence[Load]) -> Load:
    return loads[0] if len(loads) == 1 else partial(_stacked, loads)


def _stacked(loads: Sequence[Load], names: Sequence[str]) -> pl.DataFrame:
    return stack([load(names) for load in loads])


def _from_folders(paths: Sequence[str], plan: Plan) -> pl.DataFrame:
    """A row for each path, of the fields that its folders supply."""
    names = [name for name in plan.restored.get(paths[0], ()) if name in plan.columns]
    texts = {name: [plan.restored[path][name] for path in paths] for name in names}
    supplied, reasons = plan.only(names).sift(pl.DataFrame(texts, dict.fromkeys(names, pl.String)))
    if reasons:
        raise PatternError(f"{paths[min(reasons)]}: {reasons[min(reasons)]}")
    return supplied


def _fill(
    load: Load, supplied: pl.DataFrame, rows: Sequence[int], names: Sequence[str]
) -> pl.DataFrame:
    stored = [name for name in names if name not in supplied]
    columns = load(stored).to_dict() if stored else {}
    repeated = np.repeat(np.arange(len(rows)), rows)
    return pl.DataFrame(
        [supplied[name].gather(repeated) if name in supplied else columns[name] for name in names]
    )
