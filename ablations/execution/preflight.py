"""Finding what would stop a study before any of it trains."""

from collections.abc import Iterator
from dataclasses import replace

from aac.data.corpus import Corpus
from aac.errors import InputError
from aac.files import digest
from aac.parts.opened import recording
from aac.parts.sources import content_digest
from aac.progress import waiting
from ablations.execution.space import free_bytes
from ablations.execution.store import Store
from ablations.stages.features import Features
from ablations.stages.stage import Stage


def preflight(stages: list[Stage], corpus: Corpus, store: Store) -> dict[str, str]:
    """Raise InputError with all problems. Returns the hash of each file that users' code opens."""
    with waiting("Trying the networks"), recording() as opened:
        if found := list(_problems([replace(stage) for stage in stages], corpus, store)):
            raise InputError("\n".join(dict.fromkeys(found)))
    return {str(path.absolute()): content_digest(path) for path in opened.paths()}


def _problems(stages: list[Stage], corpus: Corpus, store: Store) -> Iterator[str]:
    from ablations.stages import rehearsal

    encoders: dict[str, tuple[int, bool, int] | None] = {}
    tried, needed = set(), 0
    for stage in stages:
        try:
            if isinstance(stage, Features):
                needed += stage.size(stage.clips.of(corpus).splits[stage.split])
            elif stage.phase:
                own = [(k, v) for k, v in stage.values.items() if k.startswith(("enc", "feat"))]
                if (shape := digest(own)) not in encoders:
                    encoders[shape] = None
                    network = rehearsal.try_encoder(stage.settings)
                    size = sum(value.nbytes for value in network.state_dict().values())
                    encoders[shape] = len(network.blocks), network.divisible, size
                if not (known := encoders[shape]):
                    continue
                rehearsal.check_unfrozen(stage, *known[:2])
                needed += known[2]
            own_code = stage.identity.folders and "decoder.kind" in stage.values
            if own_code and (values := digest([stage.values, stage.unfrozen])) not in tried:
                tried.add(values)
                rehearsal.try_step(stage, corpus)
        except InputError as error:
            yield str(error)
    if needed > (free := free_bytes(store.root)):
        yield (
            f"Spectrograms and models need {needed / 1e9:.1f} GB, but the disk of {store.root} has "
            f"{free / 1e9:.1f} GB free. Free some, or choose another --out."
        )
