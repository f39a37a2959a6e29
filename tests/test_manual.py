"""The tutorial, the "How do I" page and the notebook, run as they are written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cluster import slurm_node
from tests.commands import results

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.slow


def follow(page, folder, enter=(), env=None):
    """Save each file of a page and run each command in a shell. Returns what each one printed."""
    text, said = (ROOT / "docs" / page).read_text(encoding="utf-8"), {}
    for kind, block in re.findall(r"```(\w*)\n(.*?)```", text, re.DOTALL):
        if kind != "sh":
            add, name = re.match(r"[#%] (Add to )?(\S+)\n", block).groups()
            with (folder / name).open("a" if add else "x", encoding="utf-8") as file:
                file.write(block)
        for command in block.splitlines() if kind == "sh" else ():
            said[command.partition("#")[0].strip()] = shell(command, folder, enter, env)
    return said


def shell(command, folder, enter=(), env=None):
    done = subprocess.run(
        [*enter, "sh", "-c", command],
        cwd=folder,
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=1200,
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout + done.stderr


@pytest.fixture(scope="module", autouse=True)
def activated(tmp_path_factory):
    """This environment, with a Java that does not start, so that no command loads METEOR."""
    stubs = tmp_path_factory.mktemp("bin")
    (stubs / "java").symlink_to(shutil.which("false"))
    with pytest.MonkeyPatch.context() as patch:
        for folder in (Path(sys.executable).parent, stubs):
            patch.setenv("PATH", str(folder), prepend=os.pathsep)
        patch.setenv("JAVA_HOME", "")
        yield


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    if not shutil.which("pdflatex"):
        pytest.skip("needs LaTeX")
    folder = tmp_path_factory.mktemp("manual") / "idea"
    folder.mkdir()
    return folder, follow("tutorial.md", folder)


def test_the_tutorial_ends_with_a_table_in_a_paper(tutorial):
    folder, said = tutorial
    assert "4 of 6 cells to do" in "".join(said.values())
    assert "6 done" in said["ablations status word_loss.toml"]
    paper = shell("pdftotext -layout paper.pdf -", folder)
    for words in ("With bag-of-words loss", "CIDEr-D", "ROUGE-L", "3 seeds", "synthetic"):
        assert words in " ".join(paper.split())


def test_the_notebook_shows_tables_a_figure_and_captions(tutorial, tmp_path):
    import nbclient
    import nbformat

    # The tutorial's store holds the same cells, which spares their training.
    shutil.copytree(tutorial[0] / "runs" / "store", tmp_path / "runs" / "store")
    for name in ("word_loss.py", "word_loss.toml"):
        shutil.copy(ROOT / "examples" / name, tmp_path)
    notebook = nbformat.read(ROOT / "examples" / "study.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=1200)
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", []))
    answer, table, figure, captions = (o.data for o in outputs if o.output_type == "execute_result")
    assert "<table" in answer["text/html"] and "bag-of-words" in table["text/html"]
    assert "image/png" in figure and captions["text/plain"].count("'") >= 6


def test_the_answers_to_how_do_i_work_in_the_tutorials_folder(tutorial, tmp_path):
    folder = shutil.copytree(tutorial[0], tmp_path / "idea")
    clips = "".join(f"{clip.name},a dog barks\n" for clip in (folder / "toy/evaluation").iterdir())
    (folder / "published.csv").write_text("file_name,caption_predicted\n" + clips)
    with slurm_node(tmp_path) as (enter, env):
        said = follow("how-to.md", folder, enter, env)

    def after(words):
        return next(text for command, text in said.items() if command.endswith(words))

    assert "2 of 8 cells to do" in after("--seeds 4")
    assert "word_loss-toy-small-2" in after("--baseline bag-of-words")
    assert "Published system" in after("report word_loss.toml")
    assert "4 of 8 cells to do" in after("--redo bag-of-words")
    assert "2 of 10 cells to do" in after('"time=60"') and "Submitted" in after('"time=60"')
    assert [folder.name for folder in folder.glob("runs/reports/*/")] == ["two-toy-small"]
    assert [row["arm"] for row in results(folder / "runs")] == ["own", "mixed"]
    assert "2 done" in shell("ablations status two.toml", folder)
