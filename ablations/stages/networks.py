"""A stage's networks and inputs, from the folders of its parents."""

from contextlib import suppress

from safetensors.torch import load_file
from torch import Tensor, nn

from aac.models.encoders.contract import Encoder
from aac.models.network import Model, build_encoder
from aac.models.saved import load_model
from aac.models.vocabulary import Vocabulary
from aac.parts.encoder import RANDOM
from aac.training.encoder_loader import EncoderLoader
from aac.training.task import seeded
from aac.training.tensor_cache import TensorCache
from ablations.stages.features import CLIPS
from ablations.stages.stage import FITTING_SPLITS, WEIGHTS, Context, Stage


class Rows(TensorCache):
    """A cache of a whole split, of which a stage may read only a share."""

    def keep(self, rows: tuple[int, ...]) -> None:
        """The rows rise, so a cache that lacks its last clips still does so afterwards."""
        self._index = [self._index[row] for row in rows if row < len(self._index)]


def encoder_of(stage: Stage, context: Context) -> Encoder:
    if "model" in stage.parents:
        return model_of(stage, context).encoder
    # Seeds share the cache of published weights, so what those leave random must not vary by seed.
    seeded(stage.seed if stage.settings.encoder.weights in RANDOM else 0, "encoder")
    encoder = build_encoder(stage.settings)
    if "encoder" in stage.parents:
        encoder.load_state_dict(load_file(stage.folder_of("encoder", context) / WEIGHTS))
    return encoder


def model_of(stage: Stage, context: Context) -> Model:
    if "model" not in stage.parents:
        return _new_model(stage, context).to(context.device)
    model = load_model(stage.folder_of("model", context), stage.settings)
    if stage.phase and type(model.vocabulary) is Vocabulary:
        model = _with_new_words(model, stage, context)
    if stage.split:
        start = model.vocabulary.start_of(context.corpus.splits[stage.split][0].start)
        model.start = model.vocabulary.start = start
    return model.to(context.device)


def load_leading(module: nn.Module, stored: dict[str, Tensor]) -> None:
    """Load weights from before the vocabulary grew. Those of new words stay as they are."""
    for name, value in module.state_dict().items():
        if name in stored:
            value[tuple(map(slice, stored[name].shape))] = stored[name]


def _with_new_words(model: Model, stage: Stage, context: Context) -> Model:
    vocabulary = _extended(model.vocabulary, context)
    if len(vocabulary) == len(model.vocabulary):
        return model
    seeded(stage.seed, "new words")
    larger = Model(stage.settings, model.encoder, vocabulary)
    load_leading(larger, model.state_dict())
    return larger


def _extended(vocabulary: Vocabulary, context: Context) -> Vocabulary:
    starts = (clip.start for clip in context.corpus.splits["development"])
    return vocabulary.extended(context.text, starts)


def _new_model(stage: Stage, context: Context) -> Model:
    encoder = encoder_of(stage, context)
    seeded(stage.seed, "decoder")
    model = Model(stage.settings, encoder, _extended(Vocabulary.of([]), context))
    if "words" in stage.parents:
        vectors = load_file(stage.folder_of("words", context) / WEIGHTS)["embedding"]
        decoder = getattr(model.decoder, "module", model.decoder)
        load_leading(decoder.get_submodule("embedding"), {"weight": vectors})
    return model


def loader_of(stage: Stage, context: Context, encoder: Encoder, split: str) -> EncoderLoader:
    cut = 0 if stage.unfrozen == "all" else len(encoder.blocks) - stage.unfrozen
    inputs = Rows(stage.folder_of(split, context) / CLIPS, context.device)
    if is_share := len(inputs) > len(context.corpus.splits[split]):
        inputs.keep(context.corpus.rows)
    spec = stage.settings.input
    unit = spec.rate // 100 if spec.kind == "waveform" else 1
    if "activations" in stage.parents:
        with suppress(FileNotFoundError):  # Another worker may be filling it again.
            cached = Rows(stage.folder_of("activations", context) / f"{split}.bin", context.device)
            if is_share and stage.parents["activations"].clips.fraction == 1:
                cached.keep(context.corpus.rows)
            return EncoderLoader(encoder, cut, inputs, cached, unit)
    return EncoderLoader(encoder, cut, inputs, (), unit)


def fitting_data(stage: Stage, context: Context, encoder: Encoder) -> tuple:
    """The loaders and then the clips of training and validation, as a Task takes them."""
    loaders = [loader_of(stage, context, encoder, split) for split in FITTING_SPLITS]
    return *loaders, *(context.corpus.splits[split] for split in FITTING_SPLITS)
