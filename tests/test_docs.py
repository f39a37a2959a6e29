"""The manual's examples run, and its reference follows the code."""

import re
import shlex
from pathlib import Path

import pytest

from ablations import Study
from ablations.study.reference import page
from tests.commands import ablations, results
from tests.tiny import TINY

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
SHRINK = ["--preset", "small", "--seeds", 1, "--set", *(f"{k}={v}" for k, v in TINY.items())]


def example(name, kind):
    text = (ROOT / "docs" / name).read_text(encoding="utf-8")
    return re.search(f"```{kind}\n(.*?)```", text, re.DOTALL)[1]


def sections(path):
    """The anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.+)", path.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_settings_reference_is_up_to_date():
    assert (ROOT / "docs" / "settings.md").read_text(encoding="utf-8") == "\n".join(page()) + "\n"


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", path.read_text(encoding="utf-8"))
    for file, section in links:
        target = path.parent / (file or path.name)
        assert target.exists(), file
        assert not section or section in sections(target), f"{file}#{section}"


def test_the_readme_lists_every_page():
    manual = (ROOT / "README.md").read_text(encoding="utf-8").partition("## Manual")[2]
    listed = set(re.findall(r"\(docs/(.+?\.md)\)", manual))
    assert listed == {path.name for path in ROOT.glob("docs/*.md")}


def test_the_readme_shows_the_cells_and_comparisons_of_the_demo_run(tmp_path):
    (tmp_path / "shown.toml").write_text(example("../README.md", "toml"))
    shown, bundled = (
        (
            [(cell.label, cell.settings) for cell in study.cells],
            [(pair.baseline, pair.candidate) for pair in study.file.comparisons],
        )
        for study in map(Study.load, [tmp_path / "shown.toml", "finetune"])
    )
    assert shown == bundled


def test_your_own_study(tones, tmp_path):
    (tmp_path / "width.toml").write_text(example("studies.md", "toml"))
    _, *run = shlex.split(example("studies.md", "sh").splitlines()[-1], comments=True)
    ablations(*run, "--data", tones, *SHRINK, cwd=tmp_path)
    rows = [(row["arm"], row["decoder.layers"]) for row in results(tmp_path / "runs")]
    assert rows == [("narrow", "1"), ("wide", "1"), ("narrow", "2"), ("wide", "2")]


def test_your_own_encoder_runs_in_workers_and_again_once_edited(tones, tmp_path):
    (tmp_path / "idea").mkdir()
    (tmp_path / "idea" / "mine.toml").write_text(example("encoders.md", "toml"))
    code = example("encoders.md", "python")
    for edits, source in enumerate([code, code.replace("nn.ReLU()", "nn.Tanh()")], 1):
        (tmp_path / "idea" / "my_audio.py").write_text(source)
        options = ["--data", tones, *SHRINK, "finetune.blocks=1"]
        ablations("run", "idea/mine.toml", *options, cwd=tmp_path)
        assert len(list(tmp_path.glob("runs/store/finetune-*"))) == edits
        assert len(list(tmp_path.glob("runs/store/activations-*"))) == 2 * edits


def test_the_search_example_loads(tmp_path):
    (tmp_path / "tune.toml").write_text(example("search.md", "toml"))
    search = Study.load(tmp_path / "tune.toml").file.search
    assert (search.trials, len(search.ranges)) == (24, 4)
