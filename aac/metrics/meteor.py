"""METEOR 1.5 (Denkowski and Lavie 2014), by its authors' program."""

from pathlib import Path
from statistics import fmean

from aac.metrics.java import JavaMetric, Jvm, shipped
from aac.parts.metric import References, Score


class Meteor(JavaMetric):
    title = "METEOR"
    program = "METEOR 1.5"
    family = "translation"
    caveat = "METEOR's intervals are approximate: the clips' part comes from sentence scores."

    def score(self, candidates: list[str], references: References, audio: list[Path]) -> Score:
        corpus, clips = references.keep(_jvm).call("score", candidates, references)
        shift = corpus - fmean(clips)
        return Score(corpus, clips, [clip + shift for clip in clips])


def _jvm() -> Jvm:
    return Jvm("meteor", [shipped("meteor/meteor-1.5.jar")])
