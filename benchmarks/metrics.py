"""All nine metrics for ten runs: one Scorer against a cold call of the stock programs per run.

`rows` takes a quarter of the clips, to stay short. `python -m benchmarks.metrics` takes all 1,045.
"""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.meteor.meteor import Meteor
from pycocoevalcap.rouge.rouge import Rouge

from aac.data.corpus import Corpus
from aac.data.tables import match, read_predictions, read_references
from aac.files import link
from aac.metrics import METRICS, Scorer, unavailable
from aac.metrics.corenlp import corenlp_jars
from aac.metrics.java import shipped
from benchmarks.timing import Row, once

RUNS = 10


def rows(corpus: Corpus) -> Iterator[Row]:
    if os.environ.get("AAC_REFERENCE_DATA") and not unavailable(METRICS):
        yield measure(every=4)


def measure(every: int) -> Row:
    folder = Path(os.environ["AAC_REFERENCE_DATA"], "data", "scored-captions")
    clips = read_references(folder / "references.csv")
    references = [list(captions) for captions in clips.values()][::every]
    runs = distinct_runs(match(read_predictions(folder / "predictions.csv"), clips)[::every])
    jars = corenlp_jars()
    return Row(
        work=f"All nine metrics for {RUNS} runs of {len(references):,} clips",
        against=f"one cold call per run (one timed, times {RUNS})",
        theirs=RUNS * once(lambda: cold_call(runs[0], references, jars)),
        ours=one_scorer(runs, references, jars),
        target=5,
    )


def distinct_runs(captions: list[str]) -> list[list[str]]:
    """Each run swaps every caption's last word for another, so that runs share few captions."""
    parts = [caption.rsplit(" ", 1) for caption in captions]
    endings = sorted({last for _, last in parts})
    return [
        [f"{start} {endings[endings.index(last) - run]}" for start, last in parts]
        for run in range(RUNS)
    ]


def one_scorer(runs: list[list[str]], references: list[list[str]], jars: list[Path]) -> float:
    """Seconds from a cache that holds the download, and no parse from an earlier study."""

    def study() -> None:
        with Scorer(references) as scorer:
            for captions in runs:
                scorer.score(captions, METRICS)

    with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, AAC_CACHE=cache):
        for jar in jars:
            Path(cache, jar.parent.name).mkdir(exist_ok=True)
            link(jar, Path(cache, jar.parent.name, jar.name))
        return once(study)


def cold_call(captions: list[str], references: list[list[str]], jars: list[Path]) -> None:
    """pycocoevalcap's metrics without its tokeniser, because these captions are already tokens."""
    theirs = dict(enumerate(references))
    candidates = {index: [caption] for index, caption in enumerate(captions)}
    Bleu(4).compute_score(theirs, candidates, verbose=0)
    for metric in (Rouge(), Cider(), Meteor()):
        metric.compute_score(theirs, candidates)
    stock_spice(captions, references, jars)


def stock_spice(captions: list[str], references: list[list[str]], jars: list[Path]) -> None:
    """SPICE's command line, without `-out`, which needs an old Java's JavaScript engine."""
    clips = [
        {"image_id": index, "test": caption, "refs": theirs}
        for index, (caption, theirs) in enumerate(zip(captions, references, strict=True))
    ]
    classes = os.pathsep.join(map(str, [shipped("spice/spice-1.0.jar"), *jars]))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "captions.json")
        path.write_text(json.dumps(clips))
        command = ["java", "-Xmx8G", "-cp", classes, "edu.anu.spice.SpiceScorer", str(path)]
        subprocess.run(command, capture_output=True, check=True)


if __name__ == "__main__":
    row = measure(every=1)
    print(f"{row.work}: {row.ours:.0f} s. {row.against}: {row.theirs:.0f} s.")
