"""Finds Java, and keeps a metric's JVM alive in a child process."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing, suppress
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from aac.errors import InputError
from aac.parts.metric import Metric, References
from aac.runtime.limits import memory

LARGEST_HEAP = 8 * 2**30
LEAN = {"MALLOC_ARENA_MAX": "2", "OPENBLAS_NUM_THREADS": "1"}
"""Each malloc arena and BLAS thread reserves address space, which `ulimit -v` counts."""
OLDEST_JAVA = 11
ADVICE = (
    f"Install Java {OLDEST_JAVA} or newer (a JRE is enough) and put it on PATH or in JAVA_HOME."
)


def java_home() -> str:
    """The folder of the first usable Java, on PATH or in JAVA_HOME."""
    places = [None, *([Path(home, "bin")] if (home := os.environ.get("JAVA_HOME")) else [])]
    problem = "Java was not found."
    for java in filter(None, (shutil.which("java", path=place) for place in places)):
        found = _properties(java)
        if "java.home" not in found:  # as with macOS's placeholder
            problem = f"Java at {java} does not start."
        elif float(version := found["java.specification.version"]) < OLDEST_JAVA:
            problem = f"Java at {java} is version {version}."
        else:
            return found["java.home"]
    raise InputError(f"{problem} {ADVICE}")


def _properties(java: str) -> dict[str, str]:
    try:
        small = ["-Xmx16m", "-XX:CompressedClassSpaceSize=16m"]  # to start under `ulimit -v`
        command = [java, *small, "-XshowSettings:properties", "-version"]
        report = subprocess.run(command, capture_output=True, env=os.environ | LEAN).stderr
    except OSError:
        return {}
    return dict(re.findall(r"^\s+(\S+) = (.*?)\r?$", report.decode(errors="replace"), re.MULTILINE))


def shipped(path: str) -> Path:
    """A file that comes with pycocoevalcap."""
    found = Path(str(distribution("pycocoevalcap").locate_file(f"pycocoevalcap/{path}")))
    if not found.exists():
        raise InputError(f"{found} is missing. Install pycocoevalcap again.")
    return found


class JavaMetric(Metric):
    def check(self) -> None:
        java_home()

    def prepare(self, references: References) -> None:
        """Start Java inside Python, which fails if the two are built for different processors."""
        with closing(Jvm("java", [])) as jvm:
            jvm.call("version")


class Jvm:
    """A program of jvm_server.py. It starts at the first call, and again after a failed call."""

    def __init__(self, program: str, jars: list[Path]) -> None:
        self._program, self._jars = program, jars
        self._process: subprocess.Popen | None = None

    def call(self, method: str, *arguments: Any) -> Any:
        process = self._process or self._start()
        assert process.stdin and process.stdout
        try:
            with suppress(OSError):  # If the process has ended, the missing answer reports it.
                print(json.dumps([method, *arguments]), file=process.stdin, flush=True)
            answer = process.stdout.readline()
            if not answer.endswith("\n"):
                raise self._failure(process.wait())
            return json.loads(answer)
        except BaseException:
            self.close()  # After Ctrl-C, the next call would get the answer to this one.
            raise

    def close(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            with suppress(OSError), self._log, process:
                pass

    def _start(self) -> subprocess.Popen:
        self._home = java_home()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        server = Path(__file__).with_name("jvm_server.py")
        heap = min(LARGEST_HEAP, memory() // 2)
        self._process = subprocess.Popen(
            [sys.executable, "-P", server, str(os.getpid()), str(heap), self._program, *self._jars],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | LEAN | {"JAVA_HOME": self._home},
            text=True,
        )
        return self._process

    def _failure(self, status: int) -> InputError:
        self._log.seek(0)
        log = self._log.read().decode(errors="replace").strip()
        if re.search("insufficient memory|OutOfMemory|enough space", log):
            log = "Java ran out of memory. Allow this job at least 3 GB."
        return InputError(
            f"{self._program.upper()} stopped with status {status} on the Java in {self._home}. "
            + log.rpartition("\n")[2]
        )
