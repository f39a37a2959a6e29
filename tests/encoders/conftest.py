import sys

import pytest

from aac.settings import Settings
from ablations.study.changes import flatten


@pytest.fixture(scope="session")
def choose():
    """Settings from an encoder's name, with random weights unless told otherwise."""

    def settings(name, weights="none", kind="mel", hop_ms=0.0, **encoder):
        encoder = {"name": name, "weights": weights, **encoder}
        return Settings(flatten({"encoder": encoder, "features": {"kind": kind, "hop_ms": hop_ms}}))

    return settings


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
