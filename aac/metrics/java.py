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
        command = [java, "-XshowSettings:properties", "-version"]
        report = subprocess.run(command, capture_output=True, text=True, errors="replace").stderr
    except OSError:
        return {}
    return dict(re.findall(r"^\s+(\S+) = (.*)$", report, re.MULTILINE))


def check_java() -> None:
    """Raise `InputError` unless Java starts inside Python, for which both need one architecture."""
    with closing(Jvm("java", [])) as jvm:
        jvm.call("version")


def shipped(path: str) -> Path:
    """A file that comes with pycocoevalcap."""
    return Path(str(distribution("pycocoevalcap").locate_file(f"pycocoevalcap/{path}")))


class Jvm:
    """A program of jvm_server.py. It ends when its input closes, as when we are killed."""

    def __init__(self, program: str, jars: list[Path]) -> None:
        self._program = program
        self._home = java_home()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("jvm_server.py"), program, *jars],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | {"JAVA_HOME": self._home},
            text=True,
        )

    def call(self, method: str, *arguments: Any) -> Any:
        assert self._process.stdin and self._process.stdout
        with suppress(OSError):  # the missing answer reports it
            print(json.dumps([method, *arguments]), file=self._process.stdin, flush=True)
        answer = self._process.stdout.readline()
        if not answer.endswith("\n"):
            raise self._failure()
        return json.loads(answer)

    def _failure(self) -> InputError:
        status = self._process.wait()
        self._log.seek(0)
        last = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
        return InputError(
            f"{self._program.upper()} stopped with status {status} on the Java in {self._home}. "
            + "".join(last)
        )

    def close(self) -> None:
        self._process.kill()
        with suppress(OSError), self._log, self._process:
            pass
