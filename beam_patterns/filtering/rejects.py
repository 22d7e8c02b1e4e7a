"""What `Parse` and `Validate` do with bad records: fail, or set them aside and count them."""

import collections
import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np

from beam_patterns._core.audit import audits
from beam_patterns._core.block import Block, Objects
from beam_patterns._core.dofn import StatelessDoFn
from beam_patterns._core.handover import Known, Unpack
from beam_patterns._core.pattern import Blocks, Records
from beam_patterns._core.windows import unwindowed
from beam_patterns.counters import TaskCounters, counter
from beam_patterns.errors import PatternError

# These tell of a fault in the program or on the machine, not in the record at hand.
_NOT_ABOUT_THE_RECORD = (ImportError, MemoryError, NameError, OSError, PatternError)


class Fault(NamedTuple):
    """Why a record is bad."""

    rule: str
    reason: str

    @classmethod
    def raised(cls, error: Exception, rule: str | None = None) -> "Fault":
        """The fault for which a user's function raised `error`."""
        if isinstance(error, _NOT_ABOUT_THE_RECORD):
            raise error
        kind = type(error).__name__
        return cls(rule or kind, " ".join(f"{kind}: {error}".split()))


Faults = dict[int, Fault]
"""The bad records of a block, by row."""
Judge = Callable[[Block], tuple[Block, Faults]]
"""Gives what goes on from a block's good records, and the faults of the others."""


def without(block: Block, faults: Faults) -> Block:
    """The records that have no fault."""
    return block.take(np.delete(np.arange(len(block)), list(faults))) if faults else block


@dataclasses.dataclass(frozen=True)
class RejectPolicy:
    """The `rejects=` and `max_share=` of a pattern."""

    pattern: str
    keeps_rejects: bool
    max_share: float | None

    def __post_init__(self) -> None:
        if not isinstance(self.keeps_rejects, bool):
            raise PatternError(f"rejects takes True or False, not {self.keeps_rejects!r}")
        if self.max_share is None:
            return
        if not (isinstance(self.max_share, int | float) and 0 <= self.max_share <= 1):
            raise PatternError(f"max_share takes a fraction from 0 to 1, not {self.max_share!r}")
        if not self.keeps_rejects:
            raise PatternError("max_share needs rejects=True; without it, one bad record fails")

    def apply(self, blocks: Blocks, judge: Judge, unpack: Unpack) -> Any:
        """The good records, or with rejects kept, `(records, rejects)`."""
        sift = beam.ParDo(_Sift(self, judge)).with_output_types(Block, bad=Block, tally=Any)
        parts = blocks | "Sift" >> sift.with_outputs("bad", "tally", main="good")
        records: Records = parts.good | unpack
        if not self.keeps_rejects:
            return records
        if self.max_share is not None:
            self._audit_share(parts.tally, blocks.is_bounded)
        known = Known(fields=[*Fault._fields, "record"])
        return records, parts.bad | "Rejects" >> Unpack(known=known)

    def _audit_share(self, tallies: Any, is_bounded: bool) -> None:
        if not is_bounded:
            raise PatternError(
                "max_share is a share of the whole input, which must be bounded; "
                "on a stream, watch the counters of the group Rejects"
            )
        audits(tallies.pipeline).append(
            unwindowed(tallies)
            | "Add tallies" >> beam.CombineGlobally(_add).without_defaults()
            | "Require share" >> beam.Map(self._require_share)
        )

    def _require_share(self, tally: dict[str | None, int]) -> None:
        by_rule = collections.Counter({rule: n for rule, n in tally.items() if rule is not None})
        share = by_rule.total() / sum(tally.values())
        if self.max_share is not None and share > self.max_share:
            rules = ", ".join(f"{rule} {n:,}" for rule, n in by_rule.most_common(5))
            raise PatternError(
                f"{self.pattern} rejected {by_rule.total():,} of {sum(tally.values()):,} records, "
                f"more than max_share={self.max_share}; by rule: {rules}"
            )


class _Sift(StatelessDoFn):
    def __init__(self, policy: RejectPolicy, judge: Judge) -> None:
        self._policy = policy
        self._judge = judge

    def process(self, block: Block) -> Iterator[Any]:
        good, faults = self._judge(block)
        by_rule = collections.Counter(fault.rule for fault in faults.values())
        if faults:
            yield beam.pvalue.TaggedOutput("bad", self._rejects(block, faults))
            TaskCounters.RECORDS_REJECTED.inc(len(faults))
            for rule, count in by_rule.items():
                counter("Rejects", rule).inc(count)
        if self._policy.max_share is not None and len(block):
            yield beam.pvalue.TaggedOutput("tally", {None: len(good), **by_rule})
        yield good

    def _rejects(self, block: Block, faults: Faults) -> Block:
        rows = sorted(faults)
        if not self._policy.keeps_rejects:
            (record,) = block.take(np.array(rows[:1])).records()
            raise PatternError(
                f"{self._policy.pattern} refused the record {record!r:.200}: "
                f"{faults[rows[0]].reason:.300}; to set such ones aside, use rejects= / --rejects"
            )
        bad = block.take(np.array(rows))
        pairs = zip(rows, bad.records(), strict=True)
        rejects = [faults[row]._asdict() | {"record": record} for row, record in pairs]
        return Objects(rejects).with_notes(bad.notes)


def _add(tallies: Iterable[dict[str | None, int]]) -> dict[str | None, int]:
    """Tallies count records by the rule that they broke, and good ones under None."""
    return dict(sum(map(collections.Counter, tallies), collections.Counter[str | None]()))
