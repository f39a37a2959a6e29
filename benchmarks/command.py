"""The command line, run from a cold process as a user runs it."""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

SOURCE = Path(__file__).parents[1]
SHORT_STUDY = ("finetune", "--seeds", "1", "--set", "encoder.name=cnn10")
WAITING = ("OMP_WAIT_POLICY", "GOMP_SPINCOUNT")
"""Left out of the environment, so that the toolkit's own choice is timed."""


def ablations(
    *arguments: str | Path,
    status: int = 0,
    source: Path = SOURCE,
    variables: Mapping[str, str] = {},
) -> str:
    """What the toolkit in the folder `source` prints. Raises unless it ends with `status`."""
    environment = {name: value for name, value in os.environ.items() if name not in WAITING}
    done = subprocess.run(
        [sys.executable, "-P", "-m", "ablations", *arguments],
        env={**environment, "PYTHONPATH": str(source), **variables},
        capture_output=True,
        text=True,
    )
    if done.returncode != status:
        raise RuntimeError(done.stderr)
    return done.stdout
