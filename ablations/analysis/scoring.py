"""Scores captions, each metric as a stage of the store."""

from contextlib import suppress
from pathlib import Path

from aac.metrics import EXTRAS, METRICS, Metric, Score, Scorer, unavailable
from aac.metrics.registry import with_needs
from aac.parts.opened import recording
from aac.settings import Settings
from aac.text import has_unspaced_script
from ablations.execution import format1
from ablations.execution.locating import note_opened
from ablations.execution.plan import Plan
from ablations.execution.store import RECORD
from ablations.stages.scores import Scores

FALLBACK = "cider_d"
"""It needs nothing, so it ranks the arms when the study's own metric cannot be scored."""


class Scoring:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._store = plan, plan.store
        study, clips = plan.study, plan.corpus.splits["evaluation"]
        columns = ([getattr(c, field) for c in clips] for field in ("captions", "path", "name"))
        self.scorer = Scorer(*columns)
        own = {name: part for c, _ in plan.cells for name, part in c.settings.metrics.items()}
        every = with_needs(with_needs(METRICS + EXTRAS) | own)
        self.metrics = {name: every[name] for name in (*METRICS, *EXTRAS, *own)}
        """All that a table may show, in the order of its columns."""
        wanted = {*study.preset.metrics, *study.options.metrics, *own, FALLBACK}
        wanted |= {study.file.metric} & set(EXTRAS)
        wanted |= {"spice", "spider"} if wanted & {"spice", "spider", "spider_fl"} else set()
        self.names = [name for name in self.metrics if name in wanted]
        self.unable = unavailable({name: every[name] for name in self.names})
        """Metrics that cannot be scored now, each with the reason."""
        self._own: dict[str, dict[str, Metric]] = {}
        self._opened: set[Path] = set()

    def prepare(self) -> None:
        """Set the metrics up, so that what cannot be scored is known before training."""
        able = {name: self.metrics[name] for name in self.names if name not in self.unable}
        self.unable |= self.scorer.prepare_all(able)

    def hurry(self) -> None:
        """Leave the slow metrics to the next run, so that Ctrl-C need not wait for them."""
        self.names = [name for name in self.names if self.metrics[name].quick]

    def scores(self, captions: list[str], settings: Settings, old: Path) -> dict[str, Score]:
        """What is stored for these captions, after adding what is wanted and can be had.

        `old` is the folder in which store format 1 kept them.
        """
        metrics = with_needs(with_needs(METRICS + EXTRAS) | settings.metrics)
        stages = Scores.plan_all(self._plan.planner, settings, metrics, captions)
        known = {name: score for name, stage in stages.items() if (score := self._read(stage))}
        fresh: dict[str, Score] = {}
        if self._store.has_format_1 and not has_unspaced_script(str(captions)):
            fresh = {n: s for n, s in format1.scores(old).items() if not stages[n].identity.edits}
        able = [name for name in self.names if name in metrics and name not in self.unable]
        if lacking := [name for name in able if name not in known | fresh]:
            fresh |= self._score(captions, settings, metrics, lacking, fresh | known)
        for name in fresh.keys() - known.keys():
            self._write(stages[name], fresh[name])
        return {name: score for name in self.metrics if (score := (fresh | known).get(name))}

    def _score(
        self,
        captions: list[str],
        settings: Settings,
        metrics: dict[str, Metric],
        names: list[str],
        known: dict[str, Score],
    ) -> dict[str, Score]:
        def score(parts: dict[str, Metric]) -> dict[str, Score]:
            chosen = {name: parts[name] for name in names} | _needed(parts, names)
            scores, reasons = self.scorer.score_all(captions, chosen, known)
            self.unable |= reasons
            return scores

        if not settings.metrics.keys() & names:
            return score(metrics)
        # A metric may open its files only once, so all that were opened count for every score.
        with recording() as opened:
            values = {k: v for k, v in settings.flat().items() if k.startswith("metrics.")}
            if repr(values) not in self._own:
                self._own[repr(values)] = Settings(values).metrics
            scores = score(metrics | self._own[repr(values)])
        audio = {clip.path for clip in self._plan.corpus.splits["evaluation"]}
        self._opened |= opened.paths() - audio
        return scores

    def _read(self, stage: Scores) -> Score | None:
        if self._store.done(stage):
            with suppress(OSError, ValueError, KeyError, TypeError):
                return Score(**self._store.record(stage)["score"])
            self._store.set_aside(self._store.path(stage), self._store.path(stage) / RECORD)
        return None

    def _write(self, stage: Scores, score: Score) -> None:
        self._store.create()
        with self._store.lock(stage.kind):
            if not self._store.done(stage):
                if stage.identity.folders:
                    note_opened(self._store, stage, self._opened)
                self._store.publish(stage, {"score": vars(score)})


def _needed(parts: dict[str, Metric], names: list[str]) -> dict[str, Metric]:
    needs = [need for name in names for need in parts[name].needs]
    return {need: parts[need] for need in needs} | (_needed(parts, needs) if needs else {})
