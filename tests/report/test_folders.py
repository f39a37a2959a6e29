"""A report never replaces the report of something else."""

from dataclasses import replace

import pytest

from ablations.report.folders import claim
from ablations.report.frames import scores
from ablations.report.spreadsheet import write_csv
from tests.report.invented import changed, described, invent, restudied, without


def with_another_baseline(results):
    file = dict(results.study.file.against("longer"))
    return restudied(results, file, {"baseline": "longer"})


OTHERS = {
    "other settings or data": lambda results: changed(results, bool, key="other"),
    "nothing trained": lambda results: without(results, "missing", bool),
    "fewer seeds": lambda r: replace(r, cells=[cell for cell in r.cells if cell.seed]),
    "fewer metrics": lambda r: changed(r, bool, scores={"spider": r.cells[0].scores["spider"]}),
    "another file": lambda r: restudied(r, {"question": "Why?"}, folder=r.study.folder / "other"),
    "another baseline": with_another_baseline,
}


@pytest.mark.parametrize("other", OTHERS.values(), ids=OTHERS)
def test_something_different_gets_a_folder_beside_it_and_each_finds_its_own_again(tmp_path, other):
    results = invent(tmp_path)
    names = [claim(each).name for each in [results, other(results)] * 2]
    assert names == ["finetune-field-paper", "finetune-field-paper-2"] * 2


def test_a_study_that_grows_is_reworded_or_moves_keeps_its_folder(tmp_path):
    small = invent(tmp_path, {"frozen": 0, "longer": 0}, seeds=2)
    unfinished = without(small, "failed", lambda cell: cell.seed == 1)
    reworded = restudied(invent(tmp_path), {"question": "Why?"})
    moved = restudied(reworded, folder=tmp_path / "moved")
    assert (
        len({claim(each) for each in (unfinished, small, invent(tmp_path), reworded, moved)}) == 1
    )


def test_a_new_metric_keeps_the_folder_but_a_change_of_its_settings_does_not(tmp_path):
    def with_mine(size):
        scores = results.cells[0].scores
        settings = described({"metrics.mine.size": size})
        return changed(results, bool, settings=settings, scores=scores | {"mine": scores["spice"]})

    results = invent(tmp_path)
    assert claim(results) == claim(with_mine(1)) != claim(with_mine(2))


def test_a_folder_from_version_0_1_is_kept_for_its_own_study(tmp_path):
    results = invent(tmp_path)
    results.folder.mkdir(parents=True)
    write_csv(results.folder / "results.csv", scores(results))
    assert claim(changed(results, bool, key="other", model="store/other")) != results.folder
    assert claim(results) == results.folder
