"""The figure of one clip as each of the study's front ends and folds gives it to an encoder."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from aac.data.corpus import Clip
from aac.files import digest
from aac.parts.plugins import plugin_of
from aac.settings import Settings
from ablations.analysis.summary import Summary
from ablations.report import manifest, wording
from ablations.report.style import styled_figure, wrap

NAME = "front-ends"


def worth_drawing(summary: Summary) -> bool:
    """Not for a lone log-mel spectrogram, which the caption explorer shows for many clips."""
    views = list(_views(summary).values())
    return len(views) > 1 or any(s.features.kind != "mel" or s.encoder.layout() for s in views)


def key(summary: Summary) -> str:
    """Changes when the figure would. Drawing it loads torch, which is worth avoiding."""
    views = _views(summary)
    found = (plugin_of(settings.features.kind) for settings in views.values())
    plugins = [plugin.digests for plugin in found if plugin]
    return digest([list(views), plugins, _clip(summary).digest, _notes(summary), manifest.code()])


def draw(summary: Summary) -> Figure:
    views, clip = _views(summary), _clip(summary)
    with styled_figure(0.25 + 1.05 * len(views), _notes(summary)) as figure:
        panels = figure.subplots(len(views), squeeze=False)[:, 0]
        for axes, (title, settings) in zip(panels, views.items(), strict=True):
            image = _image(clip.path, settings)
            low, high = np.nanpercentile(image, [1, 99.9])
            axes.imshow(image.T, origin="lower", aspect="auto", cmap="magma", vmin=low, vmax=high)
            axes.set(ylabel="Bin", facecolor="0.9")
            axes.set_title(wrap(title, 54), loc="left", pad=3)
            axes.grid(False)
        panels[-1].set_xlabel("Frame")
    return figure


def _views(summary: Summary) -> dict[str, Settings]:
    """Settings by a title that tells their inputs apart. A failed arm's may not even load."""
    every = (row.done[0].settings for row in summary.scored)
    return {_title(s): s for s in every if s.input.bins > 1 and not s.features.folder()}


def _title(settings: Settings) -> str:
    spec = settings.input
    title = f"{spec.kind}, {spec.rate / 1000:g} kHz, hop {1000 * spec.hop / spec.rate:.4g} ms"
    return ", ".join(filter(None, [title, settings.encoder.layout()]))


def _image(path: Path, settings: Settings) -> np.ndarray:
    """(frames, bins), with NaN for padding."""
    from aac.frontends.extractor import Extractor

    extract = Extractor(settings.features, settings.input)
    return settings.encoder.picture(extract(extract.read(path))).numpy()


def _clip(summary: Summary) -> Clip:
    return summary.results.corpus.splits["evaluation"][0]


def _notes(summary: Summary) -> list[str]:
    clip = _clip(summary)
    source = f"{clip.name} from {summary.results.corpus.name}: “{clip.captions[0]}”"
    return [source, *wording.caveats(summary.results)]
