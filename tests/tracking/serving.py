"""`ablations ui`, as a user starts it."""

import subprocess
import sys
from contextlib import contextmanager

import psutil

from tests.servers import free_port

UI = [sys.executable, "-m", "ablations", "ui"]


@contextmanager
def serving(out, studies=1):
    """Yield the command's process, and the link that it printed for each study."""
    command = [*UI, "--out", out, "--port", str(free_port())]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            lines = [process.stdout.readline().strip() for _ in range(studies)]
            yield process, dict(line.split(": ") for line in lines)
        finally:
            if process.poll() is None:
                process.terminate()
