"""Each case of the reference data, through the command line."""

import re
import shlex
import shutil

import pytest
from typer.testing import CliRunner

from aac.errors import InputError
from ablations.cli import app

SCORED = r"bleu_1 +0\.7139\n(.*\n)*cider_d +2\.6931"
WITHOUT_SPICE = SCORED + r"\nspice +not scored\nspider +not scored"
FINE = r"development: 1 clips.*\nvalidation: 1 clips.*\nevaluation: 1 clips(.*\n)+Nothing stops"
RESULTS = {
    "ast-other-grid": (1, "600 positions, and 1,212 are needed"),
    "audiocaps-subset": (0, "Scored 3 of 4 clips.*\n" + SCORED),
    "chinese-unsegmented": (0, r"bleu_1 +0\.[89]\d+\ncider_d +[2-9]\."),
    "long-caption-stops-all-metrics": (0, r"kettle.wav(.*\n)+cider_d +\d.*\nspice +not scored"),
    "offline-stops-all-metrics": (0, r"corenlp(.*\n)+" + WITHOUT_SPICE),
    "panns-16k-checkpoint": (1, "another front end: about 16 kHz, FFT 512"),
}
"""The other cases give the usual scores, or pass the check."""


@pytest.mark.slow
def test_every_case_gives_its_expected_result(shared, tmp_path, monkeypatch, server):
    monkeypatch.setattr("aac.metrics.corenlp.RELEASE", server.url)  # It has no files.
    wrong = {}
    cases = sorted(path for path in (shared / "cases").iterdir() if path.is_dir())
    for case in cases:
        monkeypatch.chdir(shutil.copytree(case, tmp_path / case.name))
        (tmp_path / case.name).chmod(0o755)
        _, *words = shlex.split((case / "cmd").read_text())
        if case.name == "audiocaps-subset":
            with pytest.raises(InputError, match="--skip-missing"):
                CliRunner().invoke(app, words, catch_exceptions=False)
            words.append("--skip-missing")
        result = CliRunner().invoke(app, words)
        status, pattern = RESULTS.get(case.name, (0, SCORED if words[0] == "score" else FINE))
        if result.exit_code != status or not re.search(pattern, result.output):
            wrong[case.name] = result.output, result.exception
    assert cases and not wrong
