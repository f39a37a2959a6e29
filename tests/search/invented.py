"""Searches whose trials are made up, so that everything after the training can be tested."""

from optuna.distributions import FloatDistribution
from optuna.trial import TrialState, create_trial

from ablations import Study
from ablations.search.trials import Trials
from tests.commands import write_study

RANGES = {"train.lr": (1e-4, 1e-2), "decoder.dropout": (0.0, 0.4)}


def tunable(folder, corpus, set=None, **tables):
    search = {name: {"uniform": list(ends)} for name, ends in RANGES.items()}
    path = write_study(folder / "tune.toml", **{"search": search} | tables)
    return Study.load(path, data=corpus, preset="small", out=folder / "runs", set=set or {})


def invent_trials(study, scores):
    """Trial n has a learning rate of (n + 1) / 1000, and is pruned if its score is None."""
    trials = Trials.of(study)
    trials.store.create()
    for number, score in enumerate(scores):
        trial = create_trial(
            state=TrialState.PRUNED if score is None else TrialState.COMPLETE,
            value=score,
            params={"train.lr": (number + 1) / 1000, "decoder.dropout": number % 2 / 4},
            distributions={name: FloatDistribution(*ends) for name, ends in RANGES.items()},
            intermediate_values={1: 0.1},
        )
        trials.optuna.add_trial(trial)
