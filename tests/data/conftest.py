import http.server
import threading
import zlib
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.io import wavfile


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("AAC_CACHE", str(folder))
    return folder


@pytest.fixture
def record():
    """Writes a WAV of noise that depends on `sound` alone, or else on the file's name."""

    def write(path, sound=None, seconds=0.02, rate=8000):
        path.parent.mkdir(parents=True, exist_ok=True)
        rng = np.random.default_rng(zlib.crc32((sound or path.name).encode()))
        wavfile.write(path, rate, rng.integers(-9000, 9000, round(seconds * rate), dtype=np.int16))
        return path

    return write


@pytest.fixture
def server(monkeypatch):
    """Serves `files` on loopback. `cuts` holds the bytes after which the next answers break off,
    and `refusals` the status and headers of the next answers. Pauses are recorded, not waited."""
    state = SimpleNamespace(files={}, cuts=[], refusals=[], ranges=True, asked=[], pauses=[])
    monkeypatch.setattr("aac.data.transfer.sleep", state.pauses.append)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            name, wanted = self.path.rpartition("/")[2], self.headers["Range"]
            start = int(wanted[6:-1]) if wanted and state.ranges else 0
            state.asked.append((name, start))
            state.headers = self.headers
            if state.refusals:
                status, headers = state.refusals.pop(0)
                self.send_response(status)
                for header in headers.items():
                    self.send_header(*header)
                return self.end_headers()
            if name not in state.files:
                return self.send_error(404)
            if not (body := state.files[name][start:]):
                return self.send_error(416)
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: state.cuts.pop(0)] if state.cuts else body)

        def log_message(self, *_):
            pass

    def stop():
        httpd.shutdown()
        httpd.server_close()

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    httpd = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
    state.url, state.stop = f"http://127.0.0.1:{httpd.server_port}", stop
    yield state
    stop()
