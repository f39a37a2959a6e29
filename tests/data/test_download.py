import hashlib
import random
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest

from aac.data import download
from aac.data.download import fetch
from aac.errors import InputError

NAME = "weights.pth"
BODY = random.Random(0).randbytes(1_000_000)
MD5 = hashlib.md5(BODY).hexdigest()


@pytest.fixture
def get(server):
    server.files[NAME] = BODY
    return lambda: fetch(f"{server.url}/{NAME}", NAME, MD5)


@pytest.fixture
def target(cache):
    (cache / "downloads").mkdir()
    return cache / "downloads" / NAME


def test_a_file_is_fetched_and_hashed_once(get, server, monkeypatch):
    with ThreadPoolExecutor(4) as pool:
        (path,) = set(pool.map(lambda _: get(), range(4)))
    monkeypatch.delattr(download, "_matches")
    assert (get(), path.read_bytes(), server.asked) == (path, BODY, [(NAME, 0)])


def test_a_broken_connection_is_resumed(get, server):
    server.cuts = [300_000, 300_000]
    assert get().read_bytes() == BODY
    first, second, third = (start for _, start in server.asked)
    assert 0 == first < second < third


def test_only_attempts_in_a_row_without_progress_count(get, server):
    server.cuts = [100, 0, 0] * 12
    assert get().read_bytes() == BODY
    assert server.pauses == [1, 2] * 12


def test_the_agent_names_the_program(get, server):
    get()
    assert server.headers["User-Agent"].startswith("aac-ablations")


def test_a_busy_server_gets_longer_pauses_and_at_least_those_that_it_asks_for(get, server, capsys):
    asked = ["90", "soon", formatdate(time.time() + 1000, usegmt=True), "0"]
    server.refusals = [(503, {}), (502, {}), *((429, {"Retry-After": each}) for each in asked)]
    assert get().read_bytes() == BODY
    assert server.pauses == [1, 2, 90, 8, pytest.approx(1000, abs=100), 32]
    assert "429 Too Many Requests. Trying again in 90 s." in capsys.readouterr().err


@pytest.mark.parametrize(
    ("headers", "pauses", "cause"),
    [({}, 8, "9 attempts in a row made no progress"), ({"Retry-After": "7200"}, 0, "2.0 hours")],
)
def test_a_server_that_stays_busy_ends_the_download(get, server, headers, pauses, cause):
    server.refusals = [(429, headers)] * 50
    with pytest.raises(InputError, match=f"answered 429 .* {cause}"):
        get()
    assert len(server.pauses) == pauses


def test_starting_again_and_breaking_at_the_same_place_is_no_progress(get, server):
    server.cuts, server.ranges = [300_000] * 50, False
    with pytest.raises(InputError, match="no progress"):
        get()


def test_a_wrong_start_from_an_earlier_run_is_replaced(get, target):
    target.with_name(f".{NAME}.part").write_bytes(b"wrong")
    assert get().read_bytes() == BODY


def test_a_sha256_is_checked_too(get, server):
    url, right = f"{server.url}/{NAME}", hashlib.sha256(BODY).hexdigest()
    with pytest.raises(InputError, match=f"checksum is wrong.*sha256 {MD5}"):
        fetch(url, NAME, f"sha256:{MD5}")
    assert fetch(url, NAME, f"sha256:{right}").read_bytes() == BODY


def test_a_later_run_resumes_what_an_earlier_one_gave_up(get, server, target):
    server.cuts = [300_000] + [0] * 9
    with pytest.raises(InputError, match="stopped answering"):
        get()
    assert not target.exists()
    assert get().read_bytes() == BODY
    assert server.asked[-1][1] > 0


def test_a_server_that_cannot_resume_starts_again(get, server):
    server.cuts, server.ranges = [300_000], False
    assert get().read_bytes() == BODY


def test_a_whole_file_that_was_never_renamed_is_used(get, target):
    target.with_name(f".{NAME}.part").write_bytes(BODY)
    assert get().read_bytes() == BODY


def test_a_file_cut_off_after_it_was_verified_is_replaced(get):
    get().write_bytes(BODY[:1000])
    assert get().read_bytes() == BODY


def test_a_wrong_checksum_is_refused_and_nothing_is_kept(get, server, target):
    server.files[NAME] = BODY[::-1]
    with pytest.raises(InputError, match="checksum is wrong"):
        get()
    assert not target.exists()
    server.files[NAME] = BODY
    assert get().read_bytes() == BODY


def test_a_refusal_names_the_status(get, server):
    server.files.clear()
    with pytest.raises(InputError, match="404"):
        get()
    assert not server.pauses


def test_offline_the_error_says_what_to_put_where_and_that_works(get, server, target):
    server.stop()
    with pytest.raises(InputError) as caught:
        get()
    assert f"{server.url}/{NAME}" in str(caught.value)
    assert str(target) in str(caught.value)
    assert not server.pauses
    target.write_bytes(BODY[:1000])
    with pytest.raises(InputError, match="cut off or wrong"):
        get()
    assert target.read_bytes() == BODY[:1000]
    target.write_bytes(BODY)
    assert get() == target


def test_official_panns_weights_are_fetched_by_name_and_missing_ones_are_named(server, monkeypatch):
    from aac.models.encoders.parts import Cnn10, OnZenodo
    from aac.models.network import build_encoder
    from aac.settings import Settings

    monkeypatch.setattr("aac.models.encoders.parts.ZENODO", server.url)
    with pytest.raises(InputError, match=r"Cnn10_mAP%3D0\.380\.pth .* save it as .*mAP=0\.380"):
        build_encoder(Settings())
    server.files["Cnn10_mAP%3D0.380.pth"] = b"weights"
    published = OnZenodo("Cnn10_mAP=0.380.pth", hashlib.md5(b"weights").hexdigest())
    monkeypatch.setitem(Cnn10.published, "audioset", published)
    assert Settings().encoder.weights_file().read_bytes() == b"weights"
