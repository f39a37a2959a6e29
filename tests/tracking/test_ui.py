import re
import signal
import socket
import subprocess
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest

from tests.tracking.serving import UI, serving


def ui(*arguments):
    return subprocess.run([*UI, *map(str, arguments)], capture_output=True, text=True, timeout=120)


def test_a_folder_without_runs_is_named_and_left_alone(tmp_path):
    result = ui("--out", tmp_path / "nothing")
    assert result.returncode == 1
    assert re.fullmatch(r"Error: No runs in .*nothing.*\n", result.stderr)
    assert not (tmp_path / "nothing").exists()


def test_a_port_that_is_taken_is_named(out):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = ui("--out", out, "--port", port)
    assert result.returncode == 1
    assert re.fullmatch(rf"Error: Port {port} is not free .*--port\.\n", result.stderr)


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_the_server_is_lean_private_and_ends_with_the_command(out, stop, capfd):
    with serving(out) as (process, links):
        assert list(links) == ["another study"]
        assert "ablations" in urlopen(links["another study"]).read().decode()
        stranger = Request(links["another study"], headers={"Host": "example.org"})
        with pytest.raises(HTTPError, match="403"):
            urlopen(stranger)
        listening = [each for each in process.net_connections() if each.status == "LISTEN"]
        assert [each.laddr.ip for each in listening] == ["127.0.0.1"]
        assert not process.children()
        process.send_signal(stop)
        assert process.wait(30) == 0
    assert capfd.readouterr().err == ""
