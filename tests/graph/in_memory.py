"""The stages of `MessagePassing` without a runner, whose every stage costs more than their work."""

import collections
import functools

import polars as pl

from beam_patterns._core import wire
from beam_patterns._core.block import Columns, Objects
from beam_patterns.graph import loading
from beam_patterns.graph.steps import Stepper, result_of
from beam_patterns.graph.tables import Piece, Tables


def settle(edges, program, vertices=(), partitions=1, steps=128, **settings):
    """The vertices once the program has settled. A frame of edges stands for a file."""
    tables, stepper = Tables(program, **settings), Stepper(program, steps, steps)
    is_file = isinstance(edges, pl.DataFrame)
    sides = [
        (functools.partial(tables.edges, is_file), Columns(edges) if is_file else Objects(edges)),
        (tables.vertices, Objects(list(vertices))),
    ]
    letters = [(0, loading._Share(partitions, Piece(pl.DataFrame()), 0))]
    for read, block in sides:
        for start in range(0, len(block), 25):
            letters += loading._shares(read, block.take(slice(start, start + 25)), partitions)
    for answer in [*loading.stages(stepper).values(), *[stepper.advance] * (steps + 1)]:
        delivered = collections.defaultdict(list)
        for number, letter in letters:
            delivered[number].append(letter if answer == stepper.advance else _posted(letter))
        letters = [each for number, own in delivered.items() for each in answer(number, own)]
    assert all(stopped.settled for _, stopped in letters)
    return [row for _, each in letters for row in result_of(each.vertices, program).records()]


def _posted(letter):
    return wire.loads(wire.dumps(letter))
