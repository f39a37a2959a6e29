"""A metric that listens: can a viewer read the caption while the clip plays?"""

from aac import parts
from aac.data.audio import read

RATE = 8000


class Readable(parts.Metric):
    title = "Readable"
    listens = True

    words_per_second: float = 3.0

    def score(self, candidates, references, audio):
        for caption, path in zip(candidates, audio, strict=True):
            seconds = len(read(path, RATE)) / RATE
            yield min(1.0, seconds * self.words_per_second / max(1, len(caption.split())))
