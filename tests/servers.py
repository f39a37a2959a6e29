"""Real servers on loopback, each for the length of a `with` block."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tracking.location import PRIVATE
from tracking.ui import LEAN


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def mlflow_server(folder, port=None):
    """Yield its URL. Given the same folder and port again, it comes back with its runs."""
    folder, port = Path(folder).resolve(), port or free_port()
    folder.mkdir(parents=True, exist_ok=True)
    database = f"sqlite:///{folder.as_posix()}/server.db"
    artifacts = (folder / "artifacts").as_uri()
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port)]
    command += ["--workers", "1", "--backend-store-uri", database]
    command += ["--artifacts-destination", artifacts]
    # Without a PATH, the server cannot find Docker, which it would talk to as it starts.
    environment = os.environ | PRIVATE | LEAN | {"PATH": ""}
    with (folder / "server.log").open("w") as log:
        server = psutil.Popen(command, env=environment, stdout=log, stderr=log)
    try:
        while not is_listening(port):
            assert server.poll() is None, (folder / "server.log").read_text()
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
    finally:
        with suppress(psutil.NoSuchProcess):
            processes = [*server.children(recursive=True), server]
            for process in processes:
                process.kill()
            psutil.wait_procs(processes, timeout=2)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def postgres(folder):
    """Yield the SQLAlchemy URL of an empty database that needs its password. Logs to `folder`."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = shutil.which("initdb") or (debian and debian[-1])
    if not initdb:
        pytest.skip("PostgreSQL is not installed")
    programs, port, password = Path(initdb).resolve().parent, free_port(), secrets.token_hex(8)
    # PostgreSQL refuses to run as root, and no other user can enter pytest's folders.
    user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
    Path(folder).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as home, Path(folder, "postgres.log").open("w") as log:

        def call(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=home, user=user, stdout=log, stderr=log, check=True)

        Path(home, "password").write_text(password)
        if user:
            shutil.chown(home, user)
            shutil.chown(Path(home, "password"), user)
        call(
            "initdb", "-N", "-U", "study", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8"
        )
        settings = f"-h 127.0.0.1 -p {port} -c fsync=off -c unix_socket_directories="
        call("pg_ctl", "start", "-w", "-o", settings)
        try:
            yield f"postgresql+psycopg://study:{password}@127.0.0.1:{port}/postgres"
        finally:
            call("pg_ctl", "stop", "-w", "-m", "immediate")
