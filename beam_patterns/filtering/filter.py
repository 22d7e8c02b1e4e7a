"""The filtering pattern."""

from beam_patterns._core.handover import Unpack
from beam_patterns._core.pattern import Records
from beam_patterns._core.phases import MapPattern, MapPhase
from beam_patterns._core.selectors import Formula, Predicate


class Filter(MapPattern):
    """Keeps the records for which a condition holds.

    Takes any records and gives those very records, each with its timestamp, window and pane. A
    condition that comes out as null does not hold. Nothing is shuffled.

    Args:
        where: A SQL expression, a Polars expression or a function of the record. Expressions run
            on whole columns, and from Parquet read only the fields that they name.

    >>> show([{"id": 1, "total": 250}, {"id": 2, "total": 40}, {"id": 3}], bp.Filter("total > 100"))
    {'id': 1, 'total': 250}

    To keep the records that fail as well, use `Validate` or `Bin`.
    """

    def __init__(self, where: Formula) -> None:
        super().__init__()
        self._where = Predicate(where, "where")

    def phase(self, records: Records) -> MapPhase:
        return MapPhase([self._where], self._where.keep, Unpack(like=records))
