"""What a search found: its best trial and the settings that mattered, printed and as files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import optuna
from optuna.trial import TrialState

from aac.errors import InputError
from aac.progress import console
from ablations.report import figures
from ablations.report.spreadsheet import write_csv
from ablations.report.wording import REHEARSAL
from ablations.search.trials import Trials


@dataclass(frozen=True)
class Findings:
    winner: int
    """The number of the best trial."""
    params: dict[str, Any]
    summary: str
    folder: Path

    @classmethod
    def write(cls, trials: Trials, folder: Path, limit: int | None = None) -> Self:
        """Judge the first `limit` trials, and write trials.csv and the figures into `folder`."""
        search = optuna.create_study(direction="maximize")
        search.add_trials(trials.optuna.get_trials()[:limit])
        for trial in search.get_trials(False, (TrialState.FAIL,)):
            console.print(f"Trial {trial.number} failed: {trial.user_attrs['error']}", style="red")
        if not search.get_trials(False, (TrialState.COMPLETE,)):
            raise InputError("No trial has finished, so there is no winner yet.")
        table = search.trials_dataframe(("number", "value", "state", "params"))
        importances, notes = _importances(search), [REHEARSAL] if trials.corpus.synthetic else []
        folder.mkdir(parents=True, exist_ok=True)
        write_csv(folder / "trials.csv", table)
        figures.search(table, importances, folder, notes)

        best = search.best_trial
        counts = ", ".join(f"{n} {name.lower()}" for name, n in table.state.value_counts().items())
        lines = [f"Trial {best.number} wins, with a validation CIDEr-D of {search.best_value:.3f}."]
        if shares := [f"{name} {share:.0%}" for name, share in importances.items()]:
            lines.append(f"Importance: {', '.join(shares)}.")
        summary = " ".join([*lines, f"Trials: {counts}.", *notes])
        console.print(summary)
        for name, value in best.params.items():
            console.print(f"  {name} = {value}")
        return cls(best.number, best.params, summary, folder)


def _importances(search: optuna.Study) -> dict[str, float]:
    """By fANOVA, because Optuna's default measure ranks weak settings beside strong ones."""
    if len({trial.value for trial in search.get_trials(False, (TrialState.COMPLETE,))}) < 2:
        return {}
    evaluator = optuna.importance.FanovaImportanceEvaluator(seed=0)
    return optuna.importance.get_param_importances(search, evaluator=evaluator)
