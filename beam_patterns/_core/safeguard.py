"""Keeps Beam's local runner from losing records when it has several workers.

It sends a worker its input through a buffer that a timer flushes and clears every second, without a
lock against the writer, so what is written meanwhile vanishes. A batch needs no such timer.
"""

from apache_beam.runners.portability.fn_api_runner import worker_handlers

worker_handlers.DATA_BUFFER_TIME_LIMIT_MS = 0
