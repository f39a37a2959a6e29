import subprocess
import sys

import numpy as np
import psutil
import pytest

from aac.errors import InputError
from aac.files import link
from aac.metrics import Scorer
from aac.metrics.corenlp import corenlp_jars
from aac.metrics.java import Jvm

pytestmark = pytest.mark.slow

JAVA = ["meteor", "spice", "spider"]
REFERENCES = [["A dog barks."], ["Rain falls.", "Rain\nfalls |||"], ["A café door"]]
KNOWN = [  # A candidate and its two references, which match by word, stem, synonym or not at all.
    ("a dog barks at the gate", "a dog barks at the gate", "an animal is loud"),
    ("dogs barked near a road", "a dog barks near the road", "traffic passes"),
    ("a large automobile starts", "a big car starts up", "an engine begins to run"),
    ("on the roof rain falls", "rain falls on the roof", "a lot of water is dripping"),
    ("wind", "somebody types quickly", "keys click"),
]


def jvms(parent=None):
    children = psutil.Process(parent).children(recursive=True)
    return [child for child in children if "jvm_server.py" in " ".join(child.cmdline())]


@pytest.fixture
def fresh_cache(monkeypatch, tmp_path):
    """A cache with no parses, on a path with a space and an accent."""
    folder = tmp_path / "my caché" / "corenlp"
    folder.mkdir(parents=True)
    for jar in corenlp_jars():
        link(jar, folder / jar.name)
    monkeypatch.setenv("AAC_CACHE", str(folder.parent))


@pytest.fixture
def parsed(monkeypatch):
    captions, call = [], Jvm.call

    def spy(jvm, method, *arguments):
        captions.extend(arguments[0] if method == "parse" else [])
        return call(jvm, method, *arguments)

    monkeypatch.setattr(Jvm, "call", spy)
    return captions


def test_one_jvm_each_serves_all_runs_whatever_the_text_or_locale(fresh_cache, monkeypatch):
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-Duser.language=tr -Duser.country=TR")
    with Scorer(REFERENCES) as scorer:
        assert scorer.prepare_all(JAVA) == {}
        assert not jvms()
        same = scorer.score(["A dog ||| barks", "rain\r\nfalls", "a CAFÉ door"], JAVA)
        started = jvms()
        empty = scorer.score(["", "...", "a café door"], JAVA)
        assert len(started) == 2 and jvms() == started
    assert not jvms()
    for name in ("meteor", "spice"):
        assert same[name].clips == pytest.approx([1, 1, 1])
        assert empty[name].clips == pytest.approx([0, 0, 1])
        assert np.mean(empty[name].terms) == pytest.approx(empty[name].corpus)


def test_no_caption_is_parsed_twice_nor_references_again_by_a_later_scorer(fresh_cache, parsed):
    candidates = ["a dog barks", "a dog howls", "a dog howls"]
    with Scorer(REFERENCES) as scorer:
        first = scorer.score(candidates, ["spice"])
        scorer.score(candidates[::-1], ["spice"])
    assert sorted(parsed) == ["a café door", "a dog barks", "a dog howls", "rain falls"]
    parsed.clear()
    with Scorer(REFERENCES) as scorer:
        assert scorer.score(candidates, ["spice"]) == first
    assert parsed == ["a dog howls"]


def test_meteor_gives_the_values_of_its_own_command_line():
    """From `java -jar meteor-1.5.jar candidates.txt references.txt -l en -norm -r 2`."""
    candidates, *references = zip(*KNOWN, strict=True)
    with Scorer(list(zip(*references, strict=True))) as scorer:
        found = scorer.score(candidates, ["meteor"])["meteor"]
    clips = [1.0, 0.35073504179020343, 0.44225882621313817, 0.5004680755588762, 0.0]
    assert found.clips == pytest.approx(clips, abs=1e-12)
    assert found.corpus == pytest.approx(0.40150683696096634, abs=1e-12)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this limit")
def test_java_fits_in_a_limited_address_space():
    script = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (3 * 2**30, 3 * 2**30))
from aac.metrics import Scorer
assert Scorer([["a dog barks"]]).score(["a dog barks"], ["spice"])["spice"].corpus == 1
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_jvm_that_dies_is_reported_and_replaced():
    candidates = ["a dog barks", "rain falls", "a café door"]
    with Scorer(REFERENCES) as scorer:
        scorer.score(candidates, ["spice"])
        jvms()[0].kill()
        with pytest.raises(InputError, match="SPICE stopped"):
            scorer.score(candidates, ["spice"])
        assert scorer.score(candidates, ["spice"])["spice"].corpus == 1


def test_a_busy_jvm_ends_when_its_parent_is_killed():
    script = """
from aac.metrics import Scorer
scorer = Scorer([["rain"]] * 5000)
scorer.score(["rain"] * 5000, ["spice"])
print(flush=True)
scorer.score([f"{n} dogs bark " * 20 for n in range(5000)], ["spice"])
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        (jvm,) = jvms(parent.pid)
        while jvm.cpu_percent(1) < 10:
            pass
        parent.kill()
    _, alive = psutil.wait_procs([jvm], timeout=10)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)
