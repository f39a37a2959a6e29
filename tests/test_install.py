"""Installing the package as users do."""

import os
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path
from types import SimpleNamespace

import pytest

import install
from tests.commands import results

ROOT = Path(__file__).parents[1]
BRIEF = ["--seeds", "1", "--set", "pretrain.epochs=1", "train.epochs=1", "finetune.epochs=1"]


@pytest.fixture
def installer(tmp_path, monkeypatch):
    """Runs install.py on Linux with a stand-in for nvidia-smi, and records what it would run."""
    if sys.platform == "win32":
        pytest.skip("the stand-ins are shell scripts")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("platform.system", lambda: "Linux")
    monkeypatch.setattr("platform.machine", lambda: "x86_64")

    def start(*arguments, driver="", cards=(), present=()):
        if cards:
            drivers = f"echo {driver};" * len(cards)
            capabilities = "".join(f"echo {card};" for card in cards)
            script = f"case $1 in *driver_version) {drivers}; *compute_cap) {capabilities}; esac"
            write_program(tmp_path / "nvidia-smi", script)
        seen = SimpleNamespace(commands=[], pins=[], uv="")

        def record(*command, advice=""):
            seen.commands.append(" ".join(map(str, command)))
            if "--compile-bytecode" in command:
                seen.pins = command[command.index("-c") + 1].read_text().splitlines()
                seen.uv = seen.commands[-1]

        (tmp_path / "env").mkdir(exist_ok=True)
        monkeypatch.setattr(install, "run", record)
        monkeypatch.setattr(install, "installed", lambda _: list(present))
        monkeypatch.setattr(sys, "argv", ["install.py", *arguments])
        monkeypatch.chdir(tmp_path)
        install.main()
        (tmp_path / "nvidia-smi").unlink(missing_ok=True)
        return seen

    return start


def write_program(path, script):
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


@pytest.mark.parametrize(
    ("driver", "cards"), [("", []), ("580.65.06", [7.5, 9.0]), ("590.44", [12.0])]
)
def test_a_new_driver_or_no_gpu_gets_the_tested_versions_from_the_usual_index(
    installer, driver, cards
):
    seen = installer("--venv", "env", driver=driver, cards=cards)
    assert "torch" not in seen.uv.partition("constraints.txt")[2].partition(" -e ")[0]
    assert seen.pins == (ROOT / "constraints.txt").read_text().splitlines()


@pytest.mark.parametrize(
    ("driver", "cards", "expected"),
    [
        ("535.104.05", [8.0], " torch==2.10.* "),
        ("580.65.06", [7.0, 7.0], " torch==2.10.* "),
        ("575.51", [7.0, 12.0], " torch==2.10.* "),
        ("580.65.06", [6.1, 8.6], " --torch-backend=cu126 "),
    ],
)
def test_a_cuda_12_driver_or_an_old_card_gets_a_build_for_it(installer, driver, cards, expected):
    seen = installer("--venv", "env", driver=driver, cards=cards)
    assert expected in seen.uv
    names = {pin.partition("==")[0] for pin in seen.pins}
    assert "timm" in names and not names & {"torch", "torchvision", "triton", "nvidia-cublas"}


def test_a_driver_that_no_build_runs_on_is_named(installer, capsys):
    installer("--venv", "env", driver="470.82.01", cards=["[N/A]"])
    said = capsys.readouterr().out
    assert "driver 470.82" in said and "0 of 1 GPUs" in said and "Update the driver" in said


def test_another_build_replaces_all_of_the_old_one_and_stays_on_a_login_node(installer):
    present = ["numpy==2.4.6", "nvidia-cudnn-cu13==9.24", "torch==2.14.1"]
    seen = installer("--venv", "env", "--torch", "cu126", present=present)
    assert any(line.endswith("--yes nvidia-cudnn-cu13 torch") for line in seen.commands)
    again = installer("--venv", "env", present=present)
    assert "--torch-backend=cu126" in again.uv
    assert not any("uninstall" in line for line in again.commands)


@pytest.mark.parametrize(
    ("present", "backend"),
    [
        (["torch==2.11.0"], None),
        (["torch==2.12.1+cu126", "torchvision==0.27.1+cu126"], "cu126"),
        (["torch==2.11.0+cpu"], "cpu"),
        (["torch==2.11.0+cu128", "torchaudio==2.11.0+cu128", "torchvision==0.26.0+cu128"], None),
    ],
)
def test_your_own_torch_is_kept_and_its_companions_match_it(installer, present, backend):
    seen = installer(driver="535.104.05", cards=[7.0], present=["numpy==1.26", *present])
    assert seen.pins == present
    assert re.findall(r"torch-backend=(\w+)|torch==", seen.uv) == ([backend] if backend else [])


@pytest.mark.parametrize(("torch", "older"), [("2.11.0", True), ("2.14.1", False)])
def test_an_older_torch_gets_a_torchaudio_that_loads_beside_it(installer, torch, older):
    assert ("torchaudio<2.11.1" in installer(present=[f"torch=={torch}"]).uv) == older


def test_python_3_14_finds_an_older_one_or_says_how_to_get_it(installer, tmp_path, monkeypatch):
    write_program(tmp_path / "python3", "echo Python 3.14.0")
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python3"))
    with pytest.raises(SystemExit, match=r"3\.11 to 3\.13 is needed.*uv python install 3\.13"):
        installer("--venv", "env")
    write_program(tmp_path / "python3.13", "exit 127")  # As pyenv does for an inactive version.
    write_program(tmp_path / "python3.12", "echo Python 3.12.9")
    assert installer("--venv", "env").commands[0] == "python3.12 -m venv env"


@pytest.mark.parametrize("folder", ["a$b", "$(error no) $$HOME", "it's `here` #1"])
def test_make_passes_any_folder_name_on_as_it_is(folder, tmp_path):
    if not shutil.which("make"):
        pytest.skip("make is not installed")
    write_program(tmp_path / "python", 'printf "%s\\n" "$@"')
    command = ["make", "-s", "study-finetune", f"PYTHON={tmp_path / 'python'}", f"DATA={folder}"]
    said = subprocess.check_output(command, cwd=ROOT, text=True, env={"PATH": os.environ["PATH"]})
    assert said.splitlines()[-2:] == ["--data", folder]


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
    run("pip", "install", "--quiet", package)
    run("pip", "check")
    options = ["--data", data, "--preset", "small", *BRIEF, "encoder.name=cnn10"]
    run("ablations", "run", "finetune", *options)
    assert [row["state"] for row in results(tmp_path / "runs")] == ["done"] * 4
