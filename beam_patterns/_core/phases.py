"""Patterns that describe their phases, so that the same code runs alone, folded or merged."""

import abc
import dataclasses
from collections.abc import Callable, Sequence

from beam_patterns._core.block import Block
from beam_patterns._core.exchange import ExchangeByKey
from beam_patterns._core.handover import Pack, Unpack
from beam_patterns._core.pattern import Blocks, MapBlocks, Pattern, Records
from beam_patterns._core.selectors import Selector
from beam_patterns._core.windows import require_plain_windows


@dataclasses.dataclass(frozen=True)
class MapPhase:
    """What a map-only pattern reads, what it makes of a block, and what its results are."""

    reads: Sequence[Selector]
    map: Callable[[Block], Block]
    unpack: Unpack


class MapPattern(Pattern, abc.ABC):
    """A pattern that turns each block into one block, which keeps its notes."""

    @abc.abstractmethod
    def phase(self, records: Records) -> MapPhase:
        """The work on such records, which it may look at but not apply anything to."""

    def expand(self, records: Records) -> Records:
        phase = self.phase(records)
        return (
            records
            | Pack(phase.reads, timestamps=True)
            | "Map" >> MapBlocks(phase.map)
            | phase.unpack
        )


@dataclasses.dataclass(frozen=True)
class KeyedPhases:
    """What a keyed pattern reads, its steps before the shuffle, the shuffle, and its results."""

    reads: Sequence[Selector]
    map: Callable[[Blocks], Blocks]
    exchange: ExchangeByKey
    unpack: Unpack
    earlier_shuffles: Sequence[str] = ()
    """The fields of the result for which `map` has a shuffle of its own."""


class KeyedPattern(Pattern, abc.ABC):
    """A pattern that maps, combines, exchanges by a key and reduces."""

    @abc.abstractmethod
    def phases(self, records: Records) -> KeyedPhases:
        """The work on such records, which it may look at but not apply anything to."""

    def expand(self, records: Records) -> Records:
        require_plain_windows(records, type(self).__name__)
        phases = self.phases(records)
        return phases.map(records | Pack(phases.reads)) | phases.exchange | phases.unpack
