"""Results with made-up scores of a known structure, for the tests and the benchmark."""

import wave
from dataclasses import replace
from itertools import product

import numpy as np

from aac.data.corpus import Clip, Corpus
from aac.metrics import Score
from aac.settings import Settings
from ablations.analysis.results import Outcome
from ablations.api.results import Results
from ablations.study.definition import Definition
from ablations.study.file import Preset, StudyFile
from ablations.study.options import Options

LEVELS = {
    "bleu_1": 0.55,
    "bleu_2": 0.36,
    "bleu_3": 0.24,
    "bleu_4": 0.16,
    "rouge_l": 0.37,
    "meteor": 0.17,
    "cider_d": 0.40,
    "spice": 0.12,
    "spider": 0.26,
}
TITLES = {
    **{f"bleu_{n}": f"BLEU-{n}" for n in range(1, 5)},
    **{"rouge_l": "ROUGE-L", "meteor": "METEOR", "cider_d": "CIDEr-D", "spice": "SPICE"},
    **{"spider": "SPIDEr", "fense": "FENSE", "spider_fl": "SPIDEr-FL"},
}
SOUNDS = [
    "a dog barks",
    "rain falls",
    "a clock ticks",
    "an engine hums",
    "birds sing",
    "waves break",
]
PLACES = ["in the distance", "close by", "in a large room", "again and again", "very softly"]

# Text that is special in a page, in LaTeX, in Markdown or in a spreadsheet.
ARMS = {
    "=SUM(A1)": 0.0,
    "<script>alert(1)</script>": 0.1,
    "[50%_&] $x^2$ \\bad{": 0.0,
    "_é|*ü": 0.0,
}
CAPTION = "=1+1 </script><img src=x onerror=alert(1)> 100% & co_op"
FILE = "@<script>alert(2)</script> 5%_&.wav"


def invent(
    folder,
    arms=None,
    across=None,
    seeds=3,
    clips=12,
    audio=None,
    seconds=1.0,
    epochs=4,
    file=None,
    **fields,
):
    """`arms` maps each arm to its true gain on every metric. The first is the baseline."""
    arms = arms or {"frozen": 0.0, "longer": 0.0, "last-1": 0.1, "last-2": -0.1}
    across = across or {}
    random = np.random.default_rng(0)
    audio = audio or [tone(folder / "tone.wav", seconds)]
    evaluation = tuple(
        Clip(f"clip {i}.wav", audio[i % len(audio)], tuple(captions(random, 5)), str(i), seconds)
        for i in range(clips)
    )
    ease = random.uniform(0.5, 1.5, clips)
    cells = [
        outcome(random, arm, gain, dict(zip(across, values, strict=True)), seed, ease, epochs)
        for (arm, gain), values, seed in product(
            arms.items(), list(product(*across.values())), range(seeds)
        )
    ]
    table = {
        "question": "How many encoder blocks should be fine-tuned?",
        "arms": {arm: {} for arm in arms},
        "across": across,
    }
    study = Definition(
        name="finetune",
        folder=folder,
        file=StudyFile.model_validate(table | (file or {})).under("paper"),
        preset_name="paper",
        preset=Preset(seeds=seeds),
        options=Options(out=folder),
    )
    results = Results(
        study=study,
        titles=TITLES,
        metric="spider",
        corpus=Corpus("field", {"development": (), "validation": (), "evaluation": evaluation}),
        cells=cells,
        floor_caption="a sound is heard",
        floor={name: score(ease * 0 + level / 4) for name, level in LEVELS.items()},
        unscored={},
        versions=dict.fromkeys(LEVELS, "some-scorer 1.2"),
        overrides={},
        outside={},
        folder=folder / "reports" / "finetune-field-paper",
    )
    return replace(results, **fields)


def outcome(random, arm, gain, across, seed, ease, epochs):
    noise = random.normal(0, 0.004) + random.normal(0, 0.02, len(ease))
    history = [
        {
            "stage": "train" if epoch <= epochs else "finetune",
            "epoch": epoch,
            "train_loss": 2 + 3 / epoch,
            "validation_loss": 3 + 2 / epoch - gain * (epoch > epochs) + random.normal(0, 0.02),
            "validation_cider_d": 0.4 - 0.3 / epoch + gain * (epoch > epochs),
        }
        for epoch in range(1, 2 * epochs + 1)
    ]
    return Outcome(
        arm,
        seed,
        across,
        Settings({"encoder.weights": "keywords"}),
        trained=(f"{arm} {across} {seed}",),
        key=f"{arm} {across} {seed}",
        state="done",
        model=f"store/model-{random.integers(1 << 32):x}",
        captions=captions(random, len(ease)),
        losses=random.uniform(1, 4, len(ease)).tolist(),
        scores={name: score(level * ease + gain + noise) for name, level in LEVELS.items()},
        history=history,
        trainable=1_234_567,
        provenance={"version.torch": "2.14.1", "device": "cpu", "threads": "2"},
        seconds=600 + 3000 * abs(gain) + random.uniform(0, 30),
    )


def without(results, state, which, error=""):
    """The same results, but the cells for which `which` holds have failed or are missing."""
    empty = {"captions": [], "losses": [], "scores": {}, "history": [], "model": ""}
    return changed(results, which, state=state, error=error, **empty)


def restudied(results, file=None, options=None, **fields):
    """The same results, for a study with these changes."""
    study = results.study
    fields["file"] = study.file.model_copy(update=file)
    fields["options"] = study.options.model_copy(update=options)
    return replace(results, study=study.model_copy(update=fields))


def changed(results, which, **fields):
    """The same results, with these fields in the cells for which `which` holds."""
    return replace(results, cells=[replace(c, **fields) if which(c) else c for c in results.cells])


def score(clips):
    values = clips.tolist()
    return Score(float(clips.mean()), values, values)


def captions(random, count):
    picks = random.integers(len(SOUNDS) * len(PLACES), size=(count, 2)).tolist()
    return [" while ".join(f"{SOUNDS[i % 6]} {PLACES[i // 6]}" for i in two) for two in picks]


def tone(path, seconds, rate=16_000):
    samples = 8000 * np.sin(2 * np.pi * 440 * np.arange(int(seconds * rate)) / rate)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes(samples.astype("<i2").tobytes())
    return path


def described(values):
    """Settings that list these values, without the parts that would read them."""
    settings = Settings()
    settings.flat = values.copy
    return settings
