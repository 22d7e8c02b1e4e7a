"""Killing a command at random moments, as a crash would, until it gets to its end."""

import os
import random
import signal
import time
from multiprocessing import get_context

# Children fork from a server that has done the slow imports and has started no thread.
_CONTEXT = get_context("forkserver")
_CONTEXT.set_forkserver_preload(["apache_beam", "pyarrow.parquet", __name__])


def _run(words):
    from beam_patterns.pipelines.cli import main

    os._exit(main(words))


def run_with_kills(words, record, seed, kills):
    """Run a command, with SIGKILL a random time after each of `kills` changes of `record`.

    Returns how many runs were killed with a checkpoint in place. The last run is left to finish.
    """
    draw, interrupted = random.Random(seed), 0
    for attempt in range(kills + 1):
        before = _stamp(record)
        process = _CONTEXT.Process(target=_run, args=([*map(str, words)],))
        process.start()
        if attempt < kills:
            while process.is_alive() and _stamp(record) == before:
                time.sleep(0.002)
            process.join(draw.uniform(0, 0.3))
            process.kill()
        process.join()
        if process.exitcode != -signal.SIGKILL:
            break
        interrupted += record.exists()
    assert process.exitcode == 0
    return interrupted


def _stamp(path):
    try:
        return path.stat().st_mtime_ns
    except FileNotFoundError:
        return None
