from dataclasses import replace

import pytest

from ablations import report
from tests.report.invented import ARMS, CAPTION, FILE, invent, without


@pytest.fixture(scope="session")
def troubled(tmp_path_factory):
    """A written report with every caveat, and with names that are special in each format."""
    file = {"question": "Is <b>50%</b> & $5 of #1_a enough for 雨?"}
    results = invent(tmp_path_factory.mktemp("troubled"), ARMS, {"beam.size": [3]}, file=file)
    first, *others = results.corpus.splits["evaluation"]
    clips = (replace(first, name=FILE, captions=(CAPTION, "rain falls")), *others)
    cells = [
        replace(
            cell,
            captions=[CAPTION, *cell.captions[1:]],
            scores={name: score for name, score in cell.scores.items() if name != "meteor"},
        )
        for cell in results.cells
    ]
    results = replace(
        results,
        cells=cells,
        floor_caption=CAPTION,
        floor={name: score for name, score in results.floor.items() if name != "meteor"},
        corpus=replace(
            results.corpus, splits={"evaluation": clips}, synthetic=True, skipped=("a", "b")
        ),
        unscored={"meteor": "Java was not found. Install it with apt."},
        overrides={"train.epochs": 7},
    )
    last = list(ARMS)[-1]
    results = without(results, "failed", lambda c: (c.arm, c.seed) == (last, 1), "Loss is NaN")
    results = without(results, "missing", lambda c: (c.arm, c.seed) == (last, 2))
    report.write(results)
    return results
