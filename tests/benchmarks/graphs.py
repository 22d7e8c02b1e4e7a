"""Graph search and PageRank, beside the textbook form: a pipeline a step, with Avro between."""

import functools
from pathlib import Path

import apache_beam as beam
import pyarrow as pa
from apache_beam.metrics import Metrics, MetricsFilter
from apache_beam.options.pipeline_options import PipelineOptions

from tests.benchmarks.job import Group, Job, bp

ITERATIONS, DAMPING = 10, 0.85
_VERTICES = "SELECT source AS vertex FROM {0} UNION SELECT target FROM {0}"


class Textbook:
    """Runs the pipelines. The graph is a record for each vertex: its links and its value."""

    def __init__(self, flags, value_type):
        self.flags, self.launches, self.graph = flags, 0, None
        fields = {
            "vertex": "long",
            "links": {"type": "array", "items": "long"},
            "value": value_type,
        }
        fields = [{"name": name, "type": kind} for name, kind in fields.items()]
        self.schema = {"type": "record", "name": "Node", "fields": fields}

    def load(self, files, start):
        """Returns the number of vertices."""

        def node(vertex, targets):
            Metrics.counter("graph", "events").inc()
            links = [target for target in targets if target is not None]
            return {"vertex": vertex, "links": links, "value": start(vertex)}

        def ends(edge):
            return (edge["source"], edge["target"]), (edge["target"], None)

        edges = beam.io.ReadFromParquet(files) | beam.FlatMap(ends) | beam.GroupByKey()
        return self._store(lambda p: p | edges | beam.MapTuple(node))

    def step(self, build):
        """Returns the number of events that the step counted."""
        return self._store(lambda p: build(self._read(p)))

    def write(self, output, name, kind):
        schema = pa.schema({"vertex": pa.int64(), name: kind})
        result = beam.Map(lambda node: {"vertex": node["vertex"], name: node["value"]})
        write = beam.io.WriteToParquet(f"{output}/part", schema, file_name_suffix=".parquet")
        self._run(lambda p: self._read(p) | result | write)
        return self.launches

    def _read(self, pipeline):
        return pipeline | beam.io.ReadFromAvro(f"{self.graph}*")

    def _store(self, build):
        path = f"{Path.cwd()}/graph-{self.launches}/part"
        events = self._run(lambda p: build(p) | beam.io.WriteToAvro(path, self.schema, "snappy"))
        self.graph = path
        return events

    def _run(self, build):
        self.launches += 1
        with beam.Pipeline(options=PipelineOptions(self.flags)) as pipeline:
            build(pipeline)
        counters = pipeline.result.metrics().query(MetricsFilter().with_name("events"))["counters"]
        return sum(counter.committed for counter in counters)


class GraphJob(Job):
    drives = True

    def __init__(self, name, table, with_textbook):
        self.name, self.inputs = name, {table: None}
        self.cli = self.command.replace("EDGES", f"{{{table}}}")
        self.duckdb = self.query(table, _VERTICES.format(table))
        if not with_textbook:
            self.beam, self.targets = None, {}

    def library(self, edges, output, flags):
        counters = bp.graph.run(self.program(), edges, f"{output}/", work_dir="work", options=flags)
        return counters[bp.JobCounters.PIPELINES_LAUNCHED]


class Search(GraphJob):
    command = "bfs EDGES --source 0"

    def program(self):
        return bp.graph.BreadthFirstSearch(0)

    def query(self, edges, vertices):
        return f"""WITH RECURSIVE hops(vertex, distance) USING KEY (vertex) AS (
                SELECT 0::BIGINT, 0::BIGINT UNION ALL
                SELECT DISTINCT target, distance + 1 FROM hops JOIN {edges} ON source = vertex
                WHERE target NOT IN (SELECT vertex FROM recurring.hops))
            FROM ({vertices}) LEFT JOIN hops USING (vertex)"""

    def beam(self, edges, output, flags):
        textbook, depth = Textbook(flags, ["null", "long"]), 0
        textbook.load(edges, lambda vertex: 0 if vertex == 0 else None)
        while textbook.step(functools.partial(_hop, depth=depth)):
            depth += 1
        return textbook.write(output, "distance", pa.int64())


def _hop(nodes, depth):
    def offers(node):
        yield node["vertex"], (node["links"], node["value"])
        if node["value"] == depth:
            yield from ((link, (None, depth + 1)) for link in node["links"])

    def nearest(values):
        links = best = None
        for own, distance in values:
            links = links if own is None else own
            if distance is not None and (best is None or distance < best):
                best = distance
        return links, best

    def node(vertex, value):
        if value[1] == depth + 1:
            Metrics.counter("graph", "events").inc()
        return {"vertex": vertex, "links": value[0], "value": value[1]}

    return nodes | beam.FlatMap(offers) | beam.CombinePerKey(nearest) | beam.MapTuple(node)


class Rank(GraphJob):
    command = f"pagerank EDGES --iterations {ITERATIONS}"

    def program(self):
        return bp.graph.PageRank(ITERATIONS, DAMPING)

    def query(self, edges, vertices):
        steps = "".join(
            f""", r{k + 1} AS MATERIALIZED (
                SELECT vertex, degree, n, (1 - {DAMPING}) / n + {DAMPING} * (coalesce(share, 0)
                    + (SELECT coalesce(sum(rank), 0) FROM r{k} WHERE degree IS NULL) / n) AS rank
                FROM r{k} LEFT JOIN (
                    SELECT target AS vertex, sum(rank / degree) AS share
                    FROM {edges} JOIN r{k} ON source = vertex GROUP BY 1) USING (vertex))"""
            for k in range(ITERATIONS)
        )
        degrees = f"SELECT source AS vertex, count(*) AS degree FROM {edges} GROUP BY 1"
        return f"""WITH r0 AS MATERIALIZED (
                SELECT vertex, degree, count(*) OVER () AS n, 1 / n AS rank
                FROM ({vertices}) LEFT JOIN ({degrees}) USING (vertex)) {steps}
            SELECT vertex, rank FROM r{ITERATIONS}"""

    def beam(self, edges, output, flags):
        textbook = Textbook(flags, ["null", "double"])
        count = textbook.load(edges, lambda vertex: None)
        for _ in range(ITERATIONS):
            textbook.step(functools.partial(_iterate, count=count))
        return textbook.write(output, "rank", pa.float64())


def _iterate(nodes, count):
    def shares(node):
        rank, links = node["value"] or 1 / count, node["links"]
        yield node["vertex"], (links, 0.0)
        if not links:
            yield beam.pvalue.TaggedOutput("dangling", rank)
        share = None, rank / (len(links) or 1)
        yield from ((link, share) for link in links)

    def total(values):
        links, received = None, 0.0
        for own, share in values:
            links, received = links if own is None else own, received + share
        return links, received

    def node(vertex, value, dangling=0.0):
        rank = (1 - DAMPING) / count + DAMPING * (value[1] + dangling / count)
        return {"vertex": vertex, "links": value[0], "value": rank}

    sent = nodes | beam.FlatMap(shares).with_outputs("dangling", main="shares")
    dangling = beam.pvalue.AsSingleton(sent.dangling | beam.CombineGlobally(sum))
    return sent.shares | beam.CombinePerKey(total) | beam.MapTuple(node, dangling)


GROUP = Group(
    "Graphs, file to file",
    [
        Search("bfs", "edges", with_textbook=True),
        Rank("pagerank", "edges", with_textbook=True),
        Search("bfs-20m", "many_edges", with_textbook=False),
        Rank("pagerank-20m", "many_edges", with_textbook=False),
    ],
    engines=["cli", "library", "beam", "duckdb"],
)
