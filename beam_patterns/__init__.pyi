from . import graph
from ._core.ordering import RandomOrder, ascending, descending
from .counters import CounterGroup, Counters, FileSystemCounters, JobCounters, TaskCounters, counter
from .errors import PatternError
from .filtering.bloom_build import BuildBloomFilter
from .filtering.bloom_filter import FilterByBloom
from .filtering.distinct import Distinct
from .filtering.filter import Filter
from .filtering.grep import Grep
from .filtering.parse import Parse
from .filtering.sample import Sample
from .filtering.top_n import TopN
from .filtering.validate import Validate
from .io.database.read import ReadFromDatabase
from .io.database.write import WriteToDatabase
from .io.generate import Generate
from .io.output.claims import discard_unfinished
from .io.read import Read
from .io.select import Select
from .io.synthetic import gen
from .io.write import Write
from .joins.bucket import Bucket
from .joins.cartesian import CartesianProduct
from .joins.composite import CompositeJoin
from .joins.join import BloomJoin, Join, ReduceSideJoin, ReplicatedJoin, SkewedJoin
from .joins.plan import JoinCounters
from .meta.fold_chain import FoldChain
from .meta.job_chain import ChainFailedError, JobChain
from .meta.merge_jobs import MergeJobs
from .meta.run_tasks import RunTasks
from .organization.bin import Bin, WriteBins
from .organization.nest import Nest, NestCounters
from .organization.partition_by import PartitionBy
from .organization.shuffle import Drop, Shuffle
from .organization.total_order_sort import TotalOrderSort
from .serialization.coder import AvroCoder, avro_record
from .serialization.hints import Digits, Float32, Int8, Int16, Int32, LocalDatetime
from .summarization import agg
from .summarization.collate import Collate
from .summarization.count_with_counters import CountWithCounters
from .summarization.inverted_index import InvertedIndex
from .summarization.summarize import Summarize
from .summarization.word_count import WordCount

__all__ = [
    "AvroCoder",
    "Bin",
    "BloomJoin",
    "Bucket",
    "BuildBloomFilter",
    "CartesianProduct",
    "ChainFailedError",
    "Collate",
    "CompositeJoin",
    "CountWithCounters",
    "CounterGroup",
    "Counters",
    "Digits",
    "Distinct",
    "Drop",
    "FileSystemCounters",
    "Filter",
    "FilterByBloom",
    "Float32",
    "FoldChain",
    "Generate",
    "Grep",
    "Int8",
    "Int16",
    "Int32",
    "InvertedIndex",
    "JobChain",
    "JobCounters",
    "Join",
    "JoinCounters",
    "LocalDatetime",
    "MergeJobs",
    "Nest",
    "NestCounters",
    "Parse",
    "PartitionBy",
    "PatternError",
    "RandomOrder",
    "Read",
    "ReadFromDatabase",
    "ReduceSideJoin",
    "ReplicatedJoin",
    "RunTasks",
    "Sample",
    "Select",
    "Shuffle",
    "SkewedJoin",
    "Summarize",
    "TaskCounters",
    "TopN",
    "TotalOrderSort",
    "Validate",
    "WordCount",
    "Write",
    "WriteBins",
    "WriteToDatabase",
    "agg",
    "ascending",
    "avro_record",
    "counter",
    "descending",
    "discard_unfinished",
    "gen",
    "graph",
]
