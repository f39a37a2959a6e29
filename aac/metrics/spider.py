"""SPIDEr (Liu et al. 2017), and SPIDEr-FL, which adds FENSE's penalty for fluency errors."""

from aac.metrics.cider import Cider
from aac.metrics.fense import FluencyErrors, penalized
from aac.metrics.spice import Spice
from aac.parts.metric import Metric, Score


class Spider(Metric):
    title = "SPIDEr"
    program = f"{Cider.program} and {Spice.program}"
    needs = ("cider_d", "spice")

    def combine(self, scores: dict[str, Score]) -> Score:
        pairs = zip(scores["cider_d"].clips, scores["spice"].clips, strict=True)
        return Score.mean((cider + spice) / 2 for cider, spice in pairs)


class SpiderFl(Metric):
    title = "SPIDEr-FL"
    program = f"{Spider.program} and {FluencyErrors.program}"
    needs = ("spider", "fer")

    def combine(self, scores: dict[str, Score]) -> Score:
        return penalized(scores["spider"], scores["fer"])
