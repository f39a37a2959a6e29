from urllib.parse import quote

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tracking import redact
from tracking.run import legal_name, legal_path, legal_text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("postgresql+psycopg://me:hush@db:5432/x", "postgresql+psycopg://me:***@db:5432/x"),
        ("redis://:hush@db", "redis://:***@db"),
        ("mysql://me@corp:h@u/s#h?@db/x failed", "mysql://me@corp:***@db/x failed"),
        ("postgresql://me:two words@db/x", "postgresql://me:***@db/x"),
        ("postgresql://db/x?Password=hush&ssl=1", "postgresql://db/x?Password=***&ssl=1"),
        ("host=db password='two words' user=me", "host=db password=*** user=me"),
        ("http://a:b@one and http://c:d@two", "http://a:***@one and http://c:***@two"),
    ],
)
def test_passwords_are_hidden(text, shown):
    assert redact(text) == shown


@pytest.mark.parametrize(
    "text", ["sqlite:///C:/runs/a@b.db", "http://me@db:5000/x", "http://db:5000 said me@corp"]
)
def test_text_without_a_password_is_unchanged(text):
    assert redact(text) == text


@given(st.text(min_size=1))
def test_any_encoded_password_is_hidden(password):
    secret = quote(password, safe="")
    url = f"https://me:{secret}@db/x?password={secret}"
    assert redact(url) == "https://me:***@db/x?password=***"


@given(st.lists(st.text() | st.text("a./ ", max_size=4) | st.text(min_size=250), unique=True))
def test_mlflow_takes_any_name_and_no_two_collide(names):
    from mlflow.utils.validation import _validate_metric, _validate_param

    for name in map(legal_name, names):
        _validate_param(name, "value")
        _validate_metric(name, 1.0, 0, 0)
    assert len(set(map(legal_name, names))) == len(names)


@given(st.text(), st.integers(4, 40))
def test_text_fits_its_limit(text, limit):
    assert len(legal_text(text, limit)) <= limit


@given(st.text() | st.text("a./\\%2e#: "))
@example(" 0")
def test_a_server_takes_any_artifact_path(path):
    from mlflow.utils.uri import validate_path_is_safe

    assert validate_path_is_safe(legal_path(path)) == legal_path(path)
