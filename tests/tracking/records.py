"""Records to copy into MLflow, and MLflow's own client to read them back."""

import json
from dataclasses import replace
from pathlib import Path

from tracking import Launch, Run, Tracker


def cell(arm="frozen", seed=0, epochs=3, clips=4, score=0.5, **changes):
    def captions():
        return [
            {
                "clip": f"{clip:03}.wav",
                "caption": f"{arm} hears rain {clip}",
                "references": "rain falls\na storm passes",
                "loss": 2.5,
            }
            for clip in range(clips)
        ]

    run = Run(
        key=f"{arm}-{seed}",
        name=f"{arm}, seed {seed}",
        state="done",
        params={"arm": arm, "seed": seed, "train.lr": 1e-4},
        tags={"commit": "abc", "group": arm},
        curves=[{"train_loss": (1 + score) / n, "validation_loss": 2 / n} for n in steps(epochs)],
        scores={"cider_d": score},
        captions=captions,
    )
    return replace(run, **changes)


def launch(*runs, id="one", **fields):
    return Launch(id, list(runs), ["cider_d"], group_by="group", **fields)


def sync(out, *runs, study="study", **fields):
    """A whole launch by a new launcher. Gives its link."""
    return Tracker(out, study).finish(launch(*runs, **fields))


def steps(epochs):
    return list(range(1, epochs + 1))


class Mlflow:
    """What someone finds who opens a folder of runs, or a server, with MLflow."""

    def __init__(self, where):
        from mlflow import MlflowClient

        url = where if isinstance(where, str) else f"sqlite:///{where.as_posix()}/mlflow.db"
        self.client = MlflowClient(url)

    def experiment(self, name="study"):
        return self.client.get_experiment_by_name(name)

    def runs(self, name="study", where=""):
        return self.client.search_runs([self.experiment(name).experiment_id], where)

    def only(self, name="study"):
        (run,) = self.runs(name)
        return run

    def shown(self, link):
        """The names of the runs that pass the filter of a link's view."""
        state = self.experiment().tags[f"mlflow.sharedViewState.{link.rpartition('=')[2]}"]
        return sorted(
            run.info.run_name for run in self.runs(where=json.loads(state)["searchFilter"])
        )

    def description(self):
        return self.experiment().tags["mlflow.note.content"]

    def steps(self, run, metric="train_loss"):
        return sorted(
            point.step for point in self.client.get_metric_history(run.info.run_id, metric)
        )

    def read(self, run, artifact):
        return Path(self.client.download_artifacts(run.info.run_id, artifact)).read_bytes()

    def captions(self, run):
        return json.loads(self.read(run, "captions.json"))

    def artifacts(self, run, folder=None):
        return [file.path for file in self.client.list_artifacts(run.info.run_id, folder)]
