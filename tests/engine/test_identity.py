"""A stored result is served only while everything that made it is unchanged."""

import json
import shutil
import sys

import pytest
import torch
from safetensors.torch import save_file

from aac.data.load import load
from aac.errors import InputError
from aac.models.encoders.parts import Vgg16
from aac.parts import sources
from aac.parts.base import Section
from aac.settings import Settings
from ablations import Study
from ablations.analysis.outcomes import Outcomes
from ablations.execution import reasons
from ablations.execution.job import Job
from ablations.execution.plan import Plan
from ablations.execution.preflight import preflight
from ablations.stages.captions import Captions
from ablations.stages.planner import Planner
from tests.commands import write_study
from tests.stages import Bench
from tests.tiny import tiny

BRIEF = {"pretrain__epochs": 1, "train__epochs": 1, "finetune__epochs": 0, "words__epochs": 0}
SCALED = """
import json
from pathlib import Path
from safetensors.torch import load_file
from aac import parts

HERE = Path(__file__).parent
FACTOR = json.loads((HERE / "config.json").read_text())["factor"]

class Scaled(parts.Loss):
    size: str = "small"

    def build(self, sizes):
        shift = load_file(HERE / "weights" / (self.size + ".safe" + "tensors"))["shift"].item()
        return lambda step: FACTOR * (step.logits - shift).square().mean()
"""


def keys(corpus, settings):
    last = Captions.plan(Planner(corpus), settings, 0)
    return {stage.kind: stage.key for stage in last.ancestry()}


def differing(before, after):
    return {kind for kind in before if before[kind] != after[kind]}


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A copy of the toolkit's source, from which the keys are derived."""
    for folder in sources.FOLDERS:
        shutil.copytree(sources.ROOT / folder, tmp_path / folder)
    monkeypatch.setattr(sources, "ROOT", tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("file", "addition", "again"),
    [
        ("aac/models/generation.py", "EDIT = 1", {"train", "finetune", "captions"}),
        ("aac/models/generation.py", '# A comment.\n"""And a docstring."""', set()),
        (
            "aac/training/keywords.py",
            "EDIT = 1",
            {"pretrain", "activations", "train", "finetune", "captions"},
        ),
        ("aac/models/encoders/vgg.py", "EDIT = 1", set()),
        ("aac/metrics/meteor.py", "EDIT = 1", set()),
    ],
)
def test_an_edit_of_the_toolkit_changes_the_stages_that_run_it(
    file, addition, again, checkout, tones
):
    before = keys(load(tones), tiny())
    with (checkout / file).open("a") as source:
        source.write(f"\n{addition}\n")
    assert differing(before, keys(load(tones), tiny())) == again


@pytest.fixture
def scaled(user_code):
    folder = user_code("scaled.py", SCALED).parent
    user_code("config.json", '{"factor": 1.0}')
    (folder / "weights").mkdir()
    for size in ("small", "large"):
        save_file({"shift": torch.tensor(0.0)}, folder / "weights" / f"{size}.safetensors")
    return folder


def with_loss():
    return tiny(**BRIEF, losses__mine__kind="scaled:Scaled")


def test_files_that_a_plugin_opens_are_part_of_its_result(scaled, tones, tmp_path):
    bench = Bench(tones, tmp_path / "runs")
    first = bench.run(with_loss())

    def missing():
        return [stage.kind for stage in bench.store.missing([bench.plan(with_loss())])]

    save_file({"shift": torch.tensor(5.0)}, scaled / "weights" / "large.safetensors")
    (scaled / "scaled.py").write_text(SCALED + "# A comment.\n")
    assert missing() == []
    (scaled / "config.json").write_text('{"factor": 90}')
    assert missing() == ["train", "captions"]
    assert bench.captions(bench.run(with_loss())) != bench.captions(first)
    (scaled / "config.json").write_text('{"factor": 1.0}')
    assert bench.plan(with_loss()).name == first.name
    save_file({"shift": torch.tensor(5.0)}, scaled / "weights" / "small.safetensors")
    assert missing() == ["train", "captions"]


def test_a_project_can_move_with_the_files_that_it_opens(
    scaled, tones, tmp_path_factory, monkeypatch
):
    bench = Bench(tones, tmp_path_factory.mktemp("runs"))
    bench.run(with_loss())
    monkeypatch.syspath_prepend(moved := shutil.copytree(scaled, bench.store.root.parent / "moved"))
    (scaled / "config.json").write_text('{"factor": 2.0}')
    assert not bench.store.missing([bench.plan(with_loss())])
    (moved / "config.json").write_text('{"factor": 2.0}')
    assert bench.store.missing([bench.plan(with_loss())])


@pytest.mark.parametrize("changed", ["scaled.py", "config.json", "start.pt"])
def test_an_input_that_changes_while_a_study_runs_stops_its_stages(
    changed, scaled, tones, tmp_path
):
    (scaled / "net.py").write_text(
        "from aac.models.encoders.panns import cnn10\ndef make(_): return cnn10(0.0625, 0)"
    )
    torch.save(__import__("net").make(None).state_dict(), scaled / "start.pt")
    settings = with_loss().changed(
        {"encoder.name": "net:make", "encoder.weights": str(scaled / "start.pt")}
    )
    bench = Bench(tones, tmp_path / "runs")
    stages = bench.store.missing([last := bench.plan(settings)])
    bench.worker.opened.update(preflight(stages, bench.corpus, bench.store))
    for stage in stages[: stages.index(last.parents["model"]) + 1]:
        if stage.kind == "train":
            with (scaled / changed).open("a") as file:
                file.write(" " if changed.endswith("json") else "\nEDIT = 1")
        bench.worker.build(stage)
    assert f"{changed} was changed while the study ran" in bench.store.error(last)
    assert not bench.store.done(last.parents["model"])


def test_workers_get_the_launchers_keys_whatever_a_plugin_does_to_the_path(
    user_code, tones, tmp_path
):
    user_code("clone/cloned_model.py", "SCALE = 1.0")
    user_code(
        "wrapper.py",
        "import pathlib, sys\n"
        "sys.path.append(str(pathlib.Path(__file__).parent / 'clone'))\n"
        "import cloned_model\n"
        "from aac import parts\n"
        "class Term(parts.Loss):\n"
        "    def build(self, sizes): return lambda step: cloned_model.SCALE * step.logits.mean()\n",
    )
    study = Study.load(
        write_study(tmp_path / "s.toml", {"losses.a.kind": "wrapper:Term"}),
        data=tones,
        out=tmp_path,
    )
    plan = Plan.of(study)
    job = Job.from_json(Job(study, plan.corpus, plan.precision, plan.work.goals, {}).to_json())
    sys.modules.pop("cloned_model")
    assert [goal.name for goal in job.goals] == [goal.name for goal in Plan.of(study).work.goals]
    assert job.corpus.splits == plan.corpus.splits
    user_code("clone/cloned_model.py", "SCALE = 2.0")
    assert Plan.of(study).work.goals[0].key != job.goals[0].key


def test_a_function_that_reads_another_section_is_keyed_by_it(user_code, tones):
    user_code("wide.py", "def make(settings): return settings.decoder.dim")
    first, second = (
        keys(load(tones), tiny(encoder__name="wide:make", decoder__dim=d)) for d in (16, 32)
    )
    assert "pretrain" in differing(first, second)


def test_a_new_section_is_in_the_keys_as_soon_as_it_is_used(tones):
    class Regulariser(Section):
        strength: float = 0.0

    def with_section(strength):
        settings = tiny(regulariser__strength=strength)
        settings._add("regulariser", Regulariser)
        return keys(load(tones), settings)

    assert {"train", "captions"} <= differing(with_section(0.1), with_section(0.2))


def test_hub_weights_that_were_placed_by_hand_count_by_their_content(tones, tmp_path, monkeypatch):
    corpus, settings = (
        load(tones),
        Settings({"encoder.name": "vgg16", "encoder.weights": "imagenet"}),
    )
    monkeypatch.setenv("AAC_CACHE", str(tmp_path))
    (placed := Vgg16.published["imagenet"].placed()).parent.mkdir(parents=True)
    found = [keys(corpus, settings)["train"]]
    for content in (b"one", b"other"):
        placed.write_bytes(content)
        found.append(keys(corpus, settings)["train"])
    assert len(set(found)) == 3


def test_timms_weights_count_by_their_content_as_its_branch_moves(tones, tmp_path, monkeypatch):
    settings = Settings({"encoder.name": "timm/resnet18", "encoder.weights": "imagenet"})
    monkeypatch.setattr("aac.models.encoders.parts.TimmWeights.fetch", lambda _: tmp_path / "w")
    found = set()
    for content in (b"one", b"other"):
        (tmp_path / "w").write_bytes(content)
        found.add(keys(load(tones), settings)["train"])
    assert len(found) == 2


def test_a_timm_model_that_cannot_be_divided_is_not_unfrozen_whole(tones, tmp_path, monkeypatch):
    monkeypatch.setattr("aac.models.encoders.timm_models._parts", lambda trunk, _: [trunk])
    bench = Bench(tones, tmp_path)
    stages = bench.plan(tiny(encoder__name="timm/test_resnet", finetune__blocks=1)).ancestry()
    with pytest.raises(InputError, match="cannot be divided into blocks"):
        preflight(stages, bench.corpus, bench.store)


def test_the_reason_for_running_again_is_named(scaled, tones, tmp_path):
    path = write_study(tmp_path / "s.toml", {"losses.a.kind": "scaled:Scaled"}, seeds=1)

    def plan(**changes):
        return Plan.of(Study.load(path, data=tones, out=tmp_path / "runs", set=changes))

    reasons.remember(plan())
    assert reasons.reasons(plan()) == []
    assert reasons.reasons(plan(**{"decoder.dim": 32})) == [
        "Running again for frozen, last-1: decoder.dim: 16 -> 32."
    ]
    (scaled / "scaled.py").write_text(SCALED.replace("square", "abs"))
    assert reasons.reasons(plan()) == ["Running again for frozen, last-1: scaled.py was edited."]


def test_a_users_metric_is_credited_to_them_and_scored_again_after_a_fix(
    user_code, tones, tmp_path
):
    source = (
        "import json, pathlib\nfrom aac import parts\nclass Length(parts.Metric):\n"
        "    def score(self, candidates, references, audio):\n"
        "        times = json.loads(pathlib.Path(__file__).with_name('times.json').read_text())\n"
        "        return [times * VALUE for _ in candidates]\n"
    )
    base = {"metrics.length.kind": "length:Length"}
    path = write_study(tmp_path / "s.toml", base, metric="length", seeds=1)
    found = []
    for value, times in ((1, 1), (2, 1), (2, 5)):
        user_code("length.py", source.replace("VALUE", str(value)))
        user_code("times.json", json.dumps(times))
        outcomes = Outcomes(Plan.of(Study.load(path, data=tones, out=tmp_path / "runs")))
        outcomes.names = ["length"]
        results = outcomes.results()
        found.append(results.floor["length"].corpus)
    assert found == [1, 2, 10]
    assert (results.metric, results.versions["length"]) == ("length", "length:Length")
