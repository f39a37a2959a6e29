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
