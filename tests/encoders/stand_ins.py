"""Small inputs for the encoders that read files."""

import numpy as np

from tests.tiny import TONES


def write_features(corpus, folder):
    """Six channels for each clip of the tones, of which one tells the pitch."""
    rng = np.random.default_rng(0)
    for split, clips in corpus.splits.items():
        (folder / split).mkdir(parents=True)
        for index, clip in enumerate(clips):
            values = rng.normal(0, 0.1, (4 + index, 6)).astype(np.float16)
            values[:, list(TONES).index(clip.captions[0].split()[1])] += 3
            np.save(folder / split / f"{clip.path.stem}.npy", values)
    return folder
