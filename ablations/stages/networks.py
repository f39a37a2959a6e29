"""A stage's networks and inputs, from the folders of its parents."""

from contextlib import suppress

from safetensors.torch import load_file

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
    if "model" in stage.parents:
        return load_model(stage.folder_of("model", context), stage.settings).to(context.device)
    encoder = encoder_of(stage, context)
    seeded(stage.seed, "decoder")
    model = Model(stage.settings, encoder, Vocabulary.of(context.text))
    if "words" in stage.parents:
        vectors = load_file(stage.folder_of("words", context) / WEIGHTS)["embedding"]
        decoder = getattr(model.decoder, "module", model.decoder)
        decoder.get_submodule("embedding").load_state_dict({"weight": vectors})
    return model.to(context.device)


def loader_of(stage: Stage, context: Context, encoder: Encoder, split: str) -> EncoderLoader:
    cut = 0 if stage.unfrozen == "all" else len(encoder.blocks) - stage.unfrozen
    inputs = TensorCache(stage.folder_of(split, context) / CLIPS, context.device)
    spec = stage.settings.input
    unit = spec.rate // 100 if spec.kind == "waveform" else 1
    if "activations" in stage.parents:
        with suppress(FileNotFoundError):  # Another worker may be filling it again.
            path = stage.folder_of("activations", context) / f"{split}.bin"
            return EncoderLoader(encoder, cut, inputs, TensorCache(path, context.device), unit)
    return EncoderLoader(encoder, cut, inputs, (), unit)


def fitting_data(stage: Stage, context: Context, encoder: Encoder) -> tuple:
    """The loaders and then the clips of training and validation, as a Task takes them."""
    loaders = [loader_of(stage, context, encoder, split) for split in FITTING_SPLITS]
    return *loaders, *(context.corpus.splits[split] for split in FITTING_SPLITS)
