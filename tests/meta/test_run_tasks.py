import random

import apache_beam as beam
import pytest
from apache_beam.runners.worker import statesampler
from apache_beam.transforms.window import FixedWindows

import beam_patterns as bp
from tests.support import as_objects, as_timed, bag, execute, run

TASKS = [{"n": n, "sizes": [n, 0.5]} for n in range(30)]
WORKERS = ["--direct_num_workers=3", "--direct_running_mode=in_memory"]


class _Joined(beam.CombineFn):
    def setup(self):
        self.comma = ","

    def create_accumulator(self):
        return []

    def add_input(self, held, value):
        return [*held, value]

    def extract_output(self, held):
        return self.comma.join(held)


def number(task):
    return task["n"]


def test_results_are_combined_in_a_fixed_order():
    def build(p):
        mixed = random.Random(0).sample(TASKS, len(TASKS))
        windowed = as_timed(p, range(6), int, FixedWindows(3))
        return {
            "each": p | "each" >> bp.RunTasks(lambda task: task, [1, 2.5, (3,), None, None]),
            "listed": p | "listed" >> bp.RunTasks(number, TASKS, combine=list),
            "joined": p | "joined" >> bp.RunTasks(str, range(12), combine=_Joined()),
            "none": p | "none" >> bp.RunTasks(str, [], combine=len),
            "piped": as_objects(p, TASKS) | "piped" >> bp.RunTasks(number, combine=list),
            "mixed": as_objects(p, mixed, "Mixed") | "mixed" >> bp.RunTasks(number, combine=list),
            "windowed": windowed | "windowed" >> bp.RunTasks(abs, combine=sum),
        }

    outcome = execute(build, *WORKERS)
    output = outcome.output
    assert bag(output["each"]) == bag([1, 2.5, (3,), None, None])
    assert output["listed"] == [list(range(30))]
    assert output["joined"] == ["0,1,2,3,4,5,6,7,8,9,10,11"]
    assert output["none"] == [0]
    assert output["piped"] == output["mixed"]
    assert sorted(*output["piped"]) == list(range(30))
    assert sorted(output["windowed"]) == [3, 12]
    assert outcome.counters.by_step()["listed"]["Tasks", "DONE"] == 30


def test_the_tasks_that_one_worker_made_reach_every_worker():
    def worker(_):
        return id(statesampler.get_current_tracker())

    assert len(set(run(lambda p: as_objects(p, TASKS) | bp.RunTasks(worker), *WORKERS))) == 3


def test_a_failing_task_is_named():
    with pytest.raises(Exception, match=r"the task \{'m': 1\} raised KeyError: 'n'"):
        run(lambda p: p | bp.RunTasks(number, [*TASKS, {"m": 1}]))


@pytest.mark.parametrize(
    ("apply", "message"),
    [
        (lambda p: bp.RunTasks([1], str), "run takes a function"),
        (lambda p: bp.RunTasks(str, "ab"), "tasks takes a list"),
        (lambda p: bp.RunTasks(str, 4), "tasks takes a list"),
        (lambda p: bp.RunTasks(str, combine=_Joined), "an instance of beam.CombineFn"),
        (lambda p: p | bp.RunTasks(str), "from one place"),
        (lambda p: as_objects(p, [1]) | bp.RunTasks(str, [2]), "from one place"),
    ],
)
def test_bad_arguments_are_refused(apply, message):
    with pytest.raises(bp.PatternError, match=message):
        apply(beam.Pipeline("FnApiRunner"))
