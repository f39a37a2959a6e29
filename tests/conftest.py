import os
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("AAC_CACHE", str(Path(tempfile.gettempdir()) / "aac-ablations-tests"))
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.setdefault("OMP_NUM_THREADS", "1")
# httpcore2 2.19 overflows on a timeout above 24 days, which some machines set to mean "none".
if int(os.environ.get("HF_HUB_ETAG_TIMEOUT", 0)) > 10**6:
    os.environ["HF_HUB_ETAG_TIMEOUT"] = str(10**6)
os.environ.pop("MLFLOW_TRACKING_URI", None)
os.environ.pop("OPTUNA_STORAGE", None)

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder of reference data, which is not part of the project."""
    if not os.environ.get("AAC_REFERENCE_DATA"):
        pytest.skip("AAC_REFERENCE_DATA is not set")
    return Path(os.environ["AAC_REFERENCE_DATA"]).resolve()


@pytest.fixture(scope="session")
def tones(tmp_path_factory):
    """The folder of a tiny corpus, which tests must leave as it is."""
    from tests.tiny import write_corpus

    return write_corpus(tmp_path_factory.mktemp("corpus") / "tones")


@pytest.fixture(scope="session")
def standin(shared, tmp_path_factory):
    """Gives the path of a checkpoint with an official PANNs file's keys and made-up values."""
    import runpy

    import torch

    make = runpy.run_path(str(shared / "panns-oracle" / "standin.py"))["state_dict"]
    folder = tmp_path_factory.mktemp("standins")

    def path(name):
        if not (folder / f"{name}.pth").exists():
            torch.save({"iteration": 0, "model": make(name)}, folder / f"{name}.pth")
        return folder / f"{name}.pth"

    return path


@pytest.fixture
def user_code(tmp_path, monkeypatch):
    """Writes a user's source files into a folder on the import path."""
    monkeypatch.syspath_prepend(tmp_path)
    tops = set()

    def write(name, source=""):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source, encoding="utf-8")
        tops.add(name.split("/")[0].removesuffix(".py"))
        return path

    yield write
    for module in [module for module in sys.modules if module.split(".")[0] in tops]:
        del sys.modules[module]
