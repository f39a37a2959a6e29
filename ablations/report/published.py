"""The paper's figures and claims, for runs that can fairly be set beside them."""

import tomllib
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from aac.data.clotho import has_clotho_captions
from aac.metrics import METRICS
from ablations.analysis.effects import compare_rows
from ablations.analysis.rows import Row
from ablations.analysis.statistics import Comparison
from ablations.analysis.summary import Summary

OUTCOMES = {"better": "held", "worse": "reversed", "inconclusive": "not confirmed"}


@dataclass(frozen=True)
class Claim:
    text: str
    comparison: Comparison | None
    """The arm that the paper prefers, minus the other one."""
    control: bool = False
    """Whether this repeats the claim before it, with a control in place of one arm."""

    @property
    def outcome(self) -> str:
        return OUTCOMES.get(self.comparison.verdict if self.comparison else "", "not tested")


@dataclass(frozen=True)
class Published:
    note: str
    figures: list[tuple[Row, str, dict[str, float]]]
    """One of our rows, where the paper has it, and the paper's scores."""
    claims: list[Claim]


def read(study: str) -> dict[str, Any]:
    """The study's file in studies/published, or nothing if the paper has no such table."""
    file = files("studies") / "published" / f"{study}.toml"
    return tomllib.loads(file.read_text(encoding="utf-8")) if file.is_file() else {}


def published(summary: Summary) -> Published | None:
    study, corpus = summary.study, summary.results.corpus
    if not study.bundled or study.preset_name == "small" or not has_clotho_captions(corpus):
        return None
    paper = read(study.name)
    if not paper:
        return None
    figures = [
        (row, entry["source"], dict(zip(METRICS, entry["scores"], strict=True)))
        for row in summary.rows
        for entry in paper["figures"]
        if (entry["arm"], entry.get("across", {})) == (row.arm, row.across)
    ]
    claims = [each for claim in paper["claims"] for each in _with_control(claim, paper)]
    baselines = [summary.find(c["than"], c.get("across", {})) for c in claims]
    candidates = [summary.find(c["better"], c.get("across", {})) for c in claims]
    pairs = list(zip(baselines, candidates, strict=True))
    compared = zip(claims, compare_rows(pairs, summary.metric), strict=True)
    return Published(
        paper["note"], figures, [Claim(c["text"], found, "replaces" in c) for c, found in compared]
    )


def _with_control(claim: dict[str, Any], paper: dict[str, Any]) -> list[dict[str, Any]]:
    control = paper.get("control", {})
    sides = [side for side in ("better", "than") if claim[side] == control.get("replaces")]
    return [claim, *(claim | control | {side: control["arm"]} for side in sides)]
