"""What the graph commands share: their options, and running a vertex program."""

from typing import TYPE_CHECKING, Any

import beam_patterns as bp
from beam_patterns.io.database.address import is_database_url
from beam_patterns.pipelines.command import WORK_DIR, Option
from beam_patterns.pipelines.job import Job

if TYPE_CHECKING:
    from beam_patterns.graph import VertexProgram

SOURCES = Option("--source", "VERTEX", "where to start", required=True, repeatable=True)
UNDIRECTED = Option("--undirected", None, "follow each edge both ways")
OPTIONS = (
    Option("--vertices", "PATH", "a list of vertices, for those that have no edge"),
    Option("--source-field", "FIELD", "where an edge leaves; else `source`, or the first field"),
    Option("--target-field", "FIELD", "where it leads; else `target`, or the second field"),
    WORK_DIR,
    Option("--partitions", "N", "into how many parts to divide the graph; else by its size", int),
    Option("--steps-per-round", "N", "the steps in one pipeline, between two checkpoints", int),
    Option("--max-rounds", "N", "fail if the graph has not settled after these", int, default=100),
)


def run_program(job: Job, program: "VertexProgram", table_order: str, **settings: Any) -> None:
    """Run the program on the command's inputs, and send its vertices to `-o` or stdout."""
    import apache_beam as beam

    from beam_patterns.graph.tables import reading_defaults

    args = job.args
    vertex_types = {field: kind for field, kind in args.type if field == "vertex"}
    args.type = [each for each in args.type if each[0] != "vertex"]

    @beam.ptransform_fn
    def Results(vertices: Any) -> None:
        job.write(vertices, table_order=table_order)

    vertices: Any = None
    if is_database_url(args.vertices):
        vertices = bp.ReadFromDatabase(args.vertices, types=vertex_types)
    elif args.vertices is not None:
        defaults = reading_defaults([args.vertices], ["vertex"])
        vertices = bp.Read(
            args.vertices, encoding=args.encoding or "utf-8", types=vertex_types, **defaults
        )
    job.counters += bp.graph.run(
        program,
        job.source(**reading_defaults(args.inputs, None)),
        Results(),
        work_dir=job.work_dir,
        vertices=vertices,
        source=args.source_field,
        target=args.target_field,
        partitions=args.partitions,
        steps_per_round=args.steps_per_round,
        max_rounds=args.max_rounds,
        options=job.runner.options(),
        progress=job.say,
        **settings,
    )
