"""Finding what would stop a study before any of it trains."""

from collections.abc import Iterable, Iterator

from aac import catalog
from aac.data.corpus import Corpus
from aac.errors import InputError
from aac.settings import Settings
from ablations.execution.space import free_bytes
from ablations.execution.store import Store
from ablations.stages.stage import TRAINED, Stage


def preflight(stages: list[Stage], corpus: Corpus, store: Store) -> None:
    if found := list(problems(stages, corpus, store)):
        raise InputError("\n".join(dict.fromkeys(found)))


def problems(stages: Iterable[Stage], corpus: Corpus, store: Store) -> Iterator[str]:
    """Build each encoder that will train, which also fetches its weights; then see to the disk."""
    weights: dict[object, int] = {}
    needed = 0
    for stage in stages:
        settings = stage.settings
        if stage.kind == "features":
            needed += feature_bytes(stage, corpus)
        elif stage.kind in TRAINED:
            blocks = stage.unfrozen if catalog.blocks_of(settings) is None else None
            shape = settings.encoder, settings.features, blocks
            if shape not in weights:
                try:
                    weights[shape] = _try_encoder(settings, stage.unfrozen)
                except InputError as error:
                    weights[shape] = 0
                    yield str(error)
            needed += weights[shape]
    if needed > (free := free_bytes(store.root)):
        yield (
            f"Spectrograms and models need {needed / 1e9:.1f} GB, but the disk of {store.root} has "
            f"{free / 1e9:.1f} GB free. Free some, or choose another --out."
        )


def feature_bytes(stage: Stage, corpus: Corpus) -> int:
    spec = catalog.front_end_of(stage.settings)
    seconds = sum(clip.seconds for clip in corpus.splits[stage.split])
    return int(seconds * spec.rate / spec.hop * spec.bins * 4)


def _try_encoder(settings: Settings, unfrozen: int | str) -> int:
    """Pass a second of silence through it, and return the size of its weights in bytes."""
    import torch

    from aac import frontends
    from aac.models import encoders

    name, spec = settings.encoder.name, catalog.front_end_of(settings)
    try:
        encoder = encoders.build(settings).eval()
        with torch.no_grad():
            (frames,) = encoder([frontends.build(spec)(torch.zeros(spec.rate))])
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{name} fails on {spec.kind}: {type(error).__name__}: {error}") from error
    if frames.shape[1:] != (encoder.channels,):
        raise InputError(f"{name} must give (time, {encoder.channels}), not {tuple(frames.shape)}.")
    if isinstance(unfrozen, int) and unfrozen > (blocks := len(encoder.blocks)):
        raise InputError(f"finetune.blocks = {unfrozen}, but {name} has only {blocks} blocks.")
    return sum(value.nbytes for value in encoder.state_dict().values())
