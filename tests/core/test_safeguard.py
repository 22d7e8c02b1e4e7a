import threading

from apache_beam.runners.portability.fn_api_runner import worker_handlers
from apache_beam.runners.worker.data_plane import ClosableOutputStream

import beam_patterns as bp


def test_the_local_runner_sends_what_is_written_while_a_send_is_under_way():
    bp.Distinct()
    sent, sending, written = [], threading.Event(), threading.Event()

    def send(data):
        sent.append(data)
        sending.set()
        written.wait()

    stream = ClosableOutputStream.create(send, send, worker_handlers.DATA_BUFFER_TIME_LIMIT_MS)
    stream.write(b"first ")
    sending.wait(1.5)  # Beam's timer would fire after a second
    stream.write(b"second")
    written.set()
    stream.close()
    assert b"".join(sent) == b"first second"
