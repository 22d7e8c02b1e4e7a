"""A real PostgreSQL server on loopback, from Debian's packages, for tests and benchmarks."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

PROGRAMS = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
PROGRAMS = PROGRAMS and PROGRAMS.parent
USER, PASSWORD = "tester", "pw-of-a-throwaway"


@contextlib.contextmanager
def server(*settings):
    """Gives `host:port`. `USER` logs in with `PASSWORD`, to the database `postgres`."""
    # The server refuses to run as root.
    owner = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="postgres-", dir="/tmp") as home:

        def run(program, *words):
            command = [PROGRAMS / program, f"--pgdata={home}/data", *words]
            subprocess.run(command, user=owner, cwd=home, check=True, stdout=subprocess.DEVNULL)

        Path(home, "password").write_text(PASSWORD)
        if owner:
            shutil.chown(home, owner)
        login = [f"--username={USER}", "--pwfile=password", "--auth=scram-sha-256"]
        run("initdb", *login, "--encoding=UTF8", "--no-locale", "--no-sync")
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        where = ["listen_addresses=127.0.0.1", f"port={port}", "unix_socket_directories="]
        options = [f"--options=-c {setting}" for setting in (*where, *settings)]
        run("pg_ctl", "start", "--wait", "--log=log", *options)
        try:
            yield f"127.0.0.1:{port}"
        finally:
            run("pg_ctl", "stop", "--wait", "--mode=immediate")
