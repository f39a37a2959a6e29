"""Installing the package as users do."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.commands import results

ROOT = Path(__file__).parents[1]
BRIEF = ["--seeds", "1", "--set", "pretrain.epochs=1", "train.epochs=1", "finetune.epochs=1"]


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    """The bin folder of a new environment. CI names one to keep, and runs the other tests in it."""
    kept = os.environ.get("AAC_KEEP_ENVIRONMENT")
    folder = Path(kept or tmp_path_factory.mktemp("environment"))
    venv.create(folder, with_pip=True)
    yield folder / ("Scripts" if sys.platform == "win32" else "bin")
    if not kept:
        shutil.rmtree(folder)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_plain_pip_with_no_pins_gives_a_command_that_runs_a_study_anywhere(
    source, scripts, request, tmp_path
):
    """It runs on real Clotho clips, or on the tiny corpus where the reference data is absent."""

    def run(program, *arguments):
        clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        clean |= {"PATH": str(scripts), "JAVA_HOME": ""} if program == "ablations" else {}
        command = [shutil.which(program, path=scripts), *arguments]
        subprocess.run(command, cwd=tmp_path, env=clean, check=True)

    if os.environ.get("AAC_REFERENCE_DATA"):
        data = request.getfixturevalue("shared") / "data" / "clotho-sample"
    else:
        data = request.getfixturevalue("tones")
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run("pip", "wheel", "--quiet", "--no-deps", ROOT)
        (package,) = tmp_path.glob("*.whl")
    run("pip", "uninstall", "--quiet", "--yes", "aac-ablations")
    run("pip", "install", "--quiet", "--no-compile", package)
    run("pip", "check")
    options = ["--data", data, "--preset", "small", *BRIEF, "encoder.name=cnn10"]
    run("ablations", "run", "finetune", *options)
    assert [row["state"] for row in results(tmp_path / "runs")] == ["done"] * 4
