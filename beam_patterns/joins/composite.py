"""The composite join pattern."""

from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam
import numpy as np

from beam_patterns._core.block import Block
from beam_patterns._core.handover import Known, Unpack
from beam_patterns._core.hashing import Hashes
from beam_patterns._core.join_spec import LEFT, RIGHT, JoinSpec
from beam_patterns._core.limits import Limits
from beam_patterns._core.pattern import FlatMapBlocks, Pattern, Records
from beam_patterns._core.spill import Run
from beam_patterns.errors import PatternError
from beam_patterns.io.files import AnyPath, File, require_reachable
from beam_patterns.joins.bucketed import Bucketed
from beam_patterns.joins.kernel import Kernel


class CompositeJoin(Pattern):
    """Joins two folders that `Bucket` wrote, on the keys by which they were bucketed.

    Starts a pipeline, like `Read`, and gives what `Join` would.

    Nothing is shuffled: a worker reads the same bucket of both sides in step, in bounded memory.

    Args:
        left: The left folder.
        right: The right folder, with as many buckets and key fields.
        how: As for `Join`, like `pairs` and `output_type`.
        on: The key that both must be bucketed by, if you want that checked. Likewise `left_on`
            and `right_on`.

    >>> import tempfile
    >>> from pathlib import Path
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     orders, users = Path(folder, "orders"), Path(folder, "users")
    ...     with beam.Pipeline("FnApiRunner") as p:
    ...         _ = p | "A" >> beam.Create([{"id": 1, "total": 5}]) | bp.Bucket(orders, "id")
    ...         _ = p | "B" >> beam.Create([{"id": 1, "city": "Oslo"}]) | bp.Bucket(users, "id")
    ...     with beam.Pipeline("FnApiRunner") as p:
    ...         _ = p | bp.CompositeJoin(orders, users) | beam.Map(print)
    {'id': 1, 'total': 5, 'city': 'Oslo'}

    For data that is joined only once, `Join` is faster than bucketing it first.
    """

    def __init__(
        self,
        left: AnyPath,
        right: AnyPath,
        how: str = "inner",
        *,
        on: str | Sequence[str] | None = None,
        left_on: str | Sequence[str] | None = None,
        right_on: str | Sequence[str] | None = None,
        pairs: bool = False,
        output_type: type | None = None,
    ) -> None:
        super().__init__()
        self._paths = left, right
        self._expected = left_on or on, right_on or on
        self._how = how
        self._pairs = pairs
        self._output_type = output_type

    def paths_read(self) -> Sequence[AnyPath]:
        return self._paths

    def expand(self, begin: Any) -> Records:
        require_reachable(begin.pipeline, self._paths)
        (left, left_files), (right, right_files) = map(Bucketed.open, self._paths)
        spec = self._spec(left, right)
        limits = Limits.of(begin.pipeline)
        kernel = Kernel(spec, (left.survey(), right.survey()), limits.batch)
        buckets = sorted({*left_files, *right_files}) or [0]
        tasks = [(left_files[bucket], right_files[bucket]) for bucket in buckets]
        return (
            begin
            | "Buckets" >> beam.Create(tasks, reshuffle=False).with_output_types(Any)
            | "Spread" >> beam.Reshuffle()
            | "Merge"
            >> FlatMapBlocks(lambda files: _merge(spec, kernel, (left, right), files, limits))
            | Unpack(
                output_type=self._output_type,
                element_type=tuple[Any, Any]
                if self._pairs and not spec.selects
                else dict[str, Any],
                known=Known(columnar=not self._pairs),
            )
        )

    def _spec(self, left: Bucketed, right: Bucketed) -> JoinSpec:
        for side, expected in zip((left, right), self._expected, strict=True):
            wanted = [expected] if isinstance(expected, str) else list(expected or side.layout.by)
            if wanted != side.layout.by:
                raise PatternError(f"{side.path}: is bucketed by {side.layout.by}, not by {wanted}")
        ours, theirs = left.layout, right.layout
        reordered = ours.by != theirs.by and sorted(ours.by) == sorted(theirs.by)
        unasked = reordered and not all(self._expected)
        if ours.buckets != theirs.buckets or len(ours.by) != len(theirs.by) or unasked:
            raise PatternError(
                f"{left.path} has {ours.buckets} buckets by {ours.by}, but {right.path} has "
                f"{theirs.buckets} by {theirs.by}; bucket both alike, or use Join"
            )
        spec = JoinSpec.of(None, ours.by, theirs.by, self._how, self._pairs)
        spec.require_dicts_for(self._output_type)
        spec.require_comparable((left.survey(), right.survey()))
        return spec


def _merge(
    spec: JoinSpec,
    kernel: Kernel,
    sides: Sequence[Bucketed],
    files: Sequence[Sequence[File]],
    limits: Limits,
) -> Iterator[Block]:
    """Join one bucket, a range of hashes at a time."""
    cursors = [_Cursor(sides[side], files[side], limits.batch) for side in (LEFT, RIGHT)]
    while True:
        bound = min((each.last_hash for each in cursors if each.block), default=np.uint64(0))
        runs = [Run(limits.memory // 2, limits.memory // 2) for _ in cursors]
        for side, (cursor, run) in enumerate(zip(cursors, runs, strict=True)):
            for block in cursor.through(bound):
                run.append(spec.keyed(block, side))
        yield from kernel.join(*runs)
        for run in runs:
            run.close()
        if not any(each.block for each in cursors):
            return


class _Cursor:
    """The unread records of one side's bucket."""

    def __init__(self, side: Bucketed, files: Sequence[File], block_bytes: int) -> None:
        self._side = side
        self._blocks = side.blocks(files, block_bytes)
        self._hashes: Hashes = np.zeros(1, np.uint64)
        self.block: Block | None = None
        self._advance()

    @property
    def last_hash(self) -> np.uint64:
        return np.uint64(self._hashes[-1])

    def through(self, bound: np.uint64) -> Iterator[Block]:
        """Take all the records whose hash is at most `bound`."""
        while self.block and self.last_hash <= bound:
            yield self.block
            self._advance()
        if self.block:
            count = int(np.searchsorted(self._hashes, bound, side="right"))
            yield self.block.take(slice(count))
            self.block, self._hashes = self.block.take(slice(count, None)), self._hashes[count:]

    def _advance(self) -> None:
        self.block = next(filter(len, self._blocks), None)
        if self.block:
            previous, self._hashes = self.last_hash, self._side.layout.hashes(self.block)
            if previous > self._hashes[0] or (self._hashes[:-1] > self._hashes[1:]).any():
                raise PatternError(f"{self._side.path}: is no longer sorted; bucket it again")
