"""How each kind of stage is made: the captioner's parts, joined to folders of the store."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from aac import catalog, frontends
from aac.data import audio
from aac.data.corpus import Corpus
from aac.files import link, write_json
from aac.models import encoders
from aac.models.encoders import Encoder
from aac.models.network import Model
from aac.models.saved import WEIGHTS, describe_model, load_model, save_tensors
from aac.models.vocabulary import Vocabulary, word2vec
from aac.runtime.device import autocast, single_threads
from aac.training.captioning import Captioning, describe
from aac.training.encoder_loader import Feed
from aac.training.keywords import Tagger, Tagging, common_keywords, tag_matrix
from aac.training.loop import Schedule, Watch, fit
from aac.training.task import Task, seeded
from aac.training.tensor_cache import Shelf, write_shelf
from ablations.execution.store import CHECKPOINT, Store
from ablations.stages.stage import FITTING_SPLITS, Stage

Record = dict[str, Any]
SHELF = "clips.bin"
READ_AHEAD = 16
"""Audio files decoded at once."""


@dataclass(frozen=True)
class Builder:
    """Has a method for each kind of stage, which fills the stage's draft folder."""

    store: Store
    corpus: Corpus
    stage: Stage
    device: torch.device
    text: list[str]
    """The captions behind the vocabulary. A sample of a corpus keeps those of the whole."""
    watch: Watch = lambda *_: None
    cache_room: Callable[[], float] = lambda: math.inf

    def build(self) -> Record:
        return getattr(self, self.stage.kind)() or {}

    def features(self) -> None:
        spec = catalog.front_end_of(self.stage.settings)
        front_end = frontends.build(spec).to(self.device)
        paths = [clip.path for clip in self.corpus.splits[self.stage.split]]

        @torch.no_grad()
        def spectrogram(path: Path) -> Tensor:
            return front_end(torch.from_numpy(audio.read(path, spec.rate)).to(self.device)).cpu()

        def spectrograms() -> Iterator[Tensor]:
            with single_threads() as pool:
                for start in range(0, len(paths), READ_AHEAD):
                    self.watch(start / len(paths), [])
                    yield from pool.map(spectrogram, paths[start : start + READ_AHEAD])

        write_shelf(self._draft / SHELF, spectrograms())

    def activations(self) -> None:
        encoder = self._encoder().to(self.device).eval()

        def outputs(part: int, feed: Feed) -> Iterator[Tensor]:
            for batch in feed.batches():
                self.watch((part + batch[0] / len(feed.spectrograms)) / len(FITTING_SPLITS), [])
                if self.cache_room() <= 0:
                    return
                with autocast(self.device, self.stage.settings.precision):
                    frozen = feed.frozen(batch)
                yield from frozen

        for part, split in enumerate(FITTING_SPLITS):
            write_shelf(self._draft / f"{split}.bin", outputs(part, self._feed(encoder, split)))

    def words(self) -> None:
        settings = self.stage.settings
        self.watch(0.0, [])
        vectors = word2vec(self.text, settings.decoder.dim, settings.words.epochs, self.stage.seed)
        save_tensors(self._draft / WEIGHTS, {"embedding": torch.from_numpy(vectors)})

    def pretrain(self) -> Record:
        task = self.tagging()
        record = self._fit(task)
        save_tensors(self._draft / WEIGHTS, task.training.encoder.state_dict())
        return record

    def train(self) -> Record:
        task = self.captioning()
        record = self._fit(task)
        save_tensors(self._draft / WEIGHTS, task.network.state_dict())
        self._describe(self._draft, task.network)
        return record

    finetune = train

    def captions(self) -> None:
        model, split = self._model(), self.stage.split
        clips, feed = self.corpus.splits[split], self._feed(model.encoder, split)
        rows: list[tuple[str, float]] = []
        for row in describe(model, feed, clips, self.stage.settings.beam):
            self.watch(len(rows) / len(clips), [])
            rows.append(row)
        write_json(self._draft / "captions.json", rows)
        folder = self._draft / "model"
        folder.mkdir(exist_ok=True)
        link(self._parent("model") / WEIGHTS, folder / WEIGHTS)
        self._describe(folder, model)

    def tagging(self) -> Tagging:
        settings = self.stage.settings
        clips = [self.corpus.splits[split] for split in FITTING_SPLITS]
        keywords = common_keywords(clips[0], settings.pretrain.keywords)
        training, validation = (tag_matrix(split, keywords) for split in clips)
        tagger = Tagger(self._encoder(), training.mean(0)).to(self.device)
        return Tagging(tagger, settings, *self._feeds(tagger.encoder), training, validation)

    def captioning(self) -> Captioning:
        model = self._model()
        training, validation = (self.corpus.splits[split] for split in FITTING_SPLITS)
        return Captioning(model, model.settings, *self._feeds(model.encoder), training, validation)

    def _fit(self, task: Task) -> Record:
        kind, config = self.stage.kind, getattr(self.stage.settings, self.stage.kind)
        schedule = Schedule(kind, self.stage.seed, config.epochs, config.lr)
        return fit(task, schedule, self._draft / CHECKPOINT, self.watch)

    def _encoder(self) -> Encoder:
        stage = self.stage
        if "model" in stage.parents:
            return self._model().encoder
        # Whatever published weights leave random must not vary by seed: seeds share their cache.
        random = stage.settings.encoder.weights in catalog.RANDOM
        seeded(stage.seed if random else 0, "encoder")
        encoder = encoders.build(stage.settings)
        if "encoder" in stage.parents:
            encoder.load_state_dict(load_file(self._parent("encoder") / WEIGHTS))
        return encoder

    def _model(self) -> Model:
        stage = self.stage
        if "model" in stage.parents:
            return load_model(self._parent("model"), stage.settings).to(self.device)
        encoder = self._encoder()
        seeded(stage.seed, "decoder")
        model = Model(stage.settings, encoder, Vocabulary.of(self.text))
        if "words" in stage.parents:
            vectors = load_file(self._parent("words") / WEIGHTS)["embedding"]
            model.decoder.embedding.load_state_dict({"weight": vectors})
        return model.to(self.device)

    def _feeds(self, encoder: Encoder) -> tuple[Feed, Feed]:
        return self._feed(encoder, "development"), self._feed(encoder, "validation")

    def _feed(self, encoder: Encoder, split: str) -> Feed:
        unfrozen = self.stage.unfrozen
        cut = 0 if unfrozen == "all" else len(encoder.blocks) - unfrozen
        spectrograms = Shelf(self._parent(split) / SHELF, self.device)
        if "activations" not in self.stage.parents:
            return Feed(encoder, cut, spectrograms)
        cached = Shelf(self._parent("activations") / f"{split}.bin", self.device)
        return Feed(encoder, cut, spectrograms, cached)

    def _describe(self, folder: Path, model: Model) -> None:
        longest = max(clip.seconds for clip in self.corpus.splits["development"])
        describe_model(folder, model, longest)

    def _parent(self, role: str) -> Path:
        return self.store.path(self.stage.parents[role])

    @property
    def _draft(self) -> Path:
        return self.store.draft(self.stage)
