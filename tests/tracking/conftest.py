import shutil

import pytest

from tests.tracking.records import sync


@pytest.fixture(scope="session")
def database(tmp_path_factory):
    folder = tmp_path_factory.mktemp("database")
    sync(folder, study="another study")
    return folder / "mlflow.db"


@pytest.fixture
def out(tmp_path, database):
    """A folder of runs whose database is made already, which saves each test the migrations."""
    (tmp_path / "runs").mkdir()
    shutil.copy(database, tmp_path / "runs")
    return tmp_path / "runs"


@pytest.fixture
def model(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/weights.safetensors").write_bytes(b"weights")
    (tmp_path / "model/config.json").write_text("{}")
    return tmp_path / "model"


@pytest.fixture
def report(tmp_path):
    (tmp_path / "report").mkdir()
    (tmp_path / "report/report.html").write_text("first")
    (tmp_path / "report/table.tex").write_text("table")
    return tmp_path / "report"
