import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from aac.errors import InputError
from aac.metrics import corenlp

JAR = b"a stand-in for a jar" * 1000


class Repository(BaseHTTPRequestHandler):
    def do_GET(self):
        if not self.path.endswith(".jar") or self.server.body is None:
            return self.send_error(404)
        self.server.downloads += 1
        self.send_response(200)
        self.send_header("Content-Length", str(len(JAR)))
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Repository) as server:
        server.body, server.downloads = JAR, 0
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        sha256 = hashlib.sha256(JAR).hexdigest()
        monkeypatch.setattr(corenlp, "RELEASE", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(corenlp, "SHA256", dict.fromkeys(corenlp.SHA256, sha256))
        monkeypatch.setenv("AAC_CACHE", str(tmp_path))
        yield server
        server.shutdown()


def test_scorers_that_start_together_download_each_jar_once(server):
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda _: corenlp.corenlp_jars(), range(3)))
    assert [jar.read_bytes() for jars in found for jar in jars] == [JAR] * 6
    assert server.downloads == 2


def test_an_intact_jar_in_the_corenlp_folder_is_used_and_a_damaged_one_is_not(server, tmp_path):
    (tmp_path / "corenlp").mkdir()
    (tmp_path / "corenlp" / "stanford-corenlp-3.6.0.jar").write_bytes(JAR[:100])
    (tmp_path / "corenlp" / "stanford-corenlp-3.6.0-models.jar").write_bytes(JAR)
    assert [jar.read_bytes() for jar in corenlp.corenlp_jars()] == [JAR, JAR]
    assert server.downloads == 1


def test_a_damaged_jar_is_fetched_again(server):
    _, models = corenlp.corenlp_jars()
    models.write_bytes(JAR[:100])
    corenlp.corenlp_jars()
    assert models.read_bytes() == JAR


@pytest.mark.parametrize("body", [None, JAR.upper()], ids=["gone", "wrong"])
def test_a_failed_download_says_what_to_put_where_and_keeps_nothing(server, tmp_path, body):
    server.body = body
    with pytest.raises(InputError) as error:
        corenlp.corenlp_jars()
    assert f"{corenlp.RELEASE}/stanford-corenlp-3.6.0.jar" in str(error.value)
    assert str(tmp_path / "downloads" / "stanford-corenlp-3.6.0.jar") in str(error.value)
    assert not list(tmp_path.rglob("*.jar"))
    server.body = JAR
    assert corenlp.corenlp_jars()[0].read_bytes() == JAR
