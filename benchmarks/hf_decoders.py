"""`hf/` decoders with LoRA, against a plain float32 `transformers` loop and `generate`.

Both sides start from the same cached CNN10 frames, and use our adapter. It downloads two models.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
import transformers
from peft import LoraConfig, inject_adapter_in_model
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutput

from aac.data.corpus import Corpus
from aac.models.decoders.language_model import PREFIX_FRAMES
from aac.runtime.cpu import tune_memory
from aac.training.captioning import Captioning
from aac.training.loop import make_optimizer, step
from benchmarks import stock
from benchmarks.timing import Row, seconds
from benchmarks.workshop import Workshop

MODELS = ("distilbert/distilgpt2", "google-t5/t5-small")
STEPS = 3
TOKENS = 12
"""Every caption gets this many, as an untrained model does not end where people do."""


class Plain:
    def __init__(self, name: str, task: Captioning) -> None:
        self.task, self.ours = task, task.network
        self.crossing = transformers.AutoConfig.from_pretrained(name).is_encoder_decoder
        auto = "AutoModelForSeq2SeqLM" if self.crossing else "AutoModelForCausalLM"
        model = getattr(transformers, auto).from_pretrained(name, dtype=torch.float32)
        lora = LoraConfig(r=8, lora_alpha=16, target_modules="all-linear")
        lora.fan_in_fan_out = not self.crossing
        self.model = inject_adapter_in_model(lora, model).to(task.device)

    def inputs(self, clips: list[Tensor], ids: Tensor) -> dict[str, Any]:
        pool = 0 if self.crossing else PREFIX_FRAMES
        frames = self.ours.adapter([clip.float() for clip in clips])
        audio, padding = stock.padded(self.ours.decoder.projected(*frames, pool))
        if self.crossing:
            heard = {"encoder_outputs": BaseModelOutput(audio), "attention_mask": ~padding}
            return heard | {"decoder_input_ids": ids}
        both = torch.cat([audio, self.model.get_input_embeddings()(ids)], 1)
        return {"inputs_embeds": both, "attention_mask": ids.new_ones(both.shape[:2])}

    def generate(self, clips: list[Tensor]) -> list[str]:
        vocabulary = self.ours.vocabulary
        start = torch.full((len(clips), 1), vocabulary.start, device=self.task.device)
        found = self.model.eval().generate(
            **self.inputs(clips, start),
            **{"num_beams": 3, "min_new_tokens": TOKENS, "max_new_tokens": TOKENS},
            **{"suppress_tokens": vocabulary.banned, "pad_token_id": vocabulary.end},
        )
        return list(map(vocabulary.decode, found.tolist()))

    def training(self, batches: list[list[int]]) -> Callable[[], None]:
        task, decoder = self.task, self.ours.decoder
        samples = [
            (task.training.cached[index], torch.tensor(self.ours.vocabulary.encode(caption)))
            for index, clip in enumerate(task.training_clips)
            for caption in clip.captions
        ]
        parts = nn.ModuleList([self.ours.adapter, decoder.norm, decoder.projection, self.model])
        weights = [value for value in parts.train().parameters() if value.requires_grad]
        optimizer = torch.optim.Adam(weights, 1e-4, weight_decay=1e-6)

        def train() -> None:
            for batch in batches:
                clips, captions = zip(*(samples[index] for index in batch), strict=True)
                ids, padding = stock.padded([each.to(task.device) for each in captions])
                targets = ids.masked_fill(padding, -100)[:, 1:]
                logits = self.model(**self.inputs(clips, ids[:, :-1]), use_cache=False).logits
                logits = logits[:, -targets.shape[1] :].flatten(0, 1)
                F.cross_entropy(logits, targets.flatten(), label_smoothing=0.1).backward()
                torch.nn.utils.clip_grad_norm_(weights, 2.5)
                optimizer.step()
                optimizer.zero_grad()

        return train


def rows(corpus: Corpus) -> Iterator[Row]:
    tune_memory()  # Here the plain side gains from it too.
    for name in MODELS:
        yield from measure(corpus, name)


def measure(corpus: Corpus, name: str) -> Iterator[Row]:
    limits = {"beam__min_words": TOKENS, "beam__max_words": TOKENS}
    shop = Workshop(corpus, decoder__kind=f"hf/{name}", augment__probability=0.0, **limits)
    task = shop.task(0)
    model, plain = task.network.eval(), Plain(name, task)
    clips, said = list(task.training.cached), {}
    search = partial(shop.settings.beam.generate, model)
    with torch.no_grad():
        theirs = seconds(lambda: said.update(theirs=plain.generate(clips)), 1)
        ours = seconds(lambda: said.update(ours=search(model.build_memory(clips))), 1)
    same = sum(map(str.__eq__, *said.values()))
    work = f"Beam search, `hf/{name}`, {len(clips)} clips ({same} captions the same)"
    yield Row(work, "`generate`", theirs, ours, 2)

    optimizer, rng = make_optimizer(task, 1e-4), np.random.default_rng(0)
    batches = task.batches(rng)[:STEPS]
    theirs = seconds(plain.training(batches), 1)
    ours = seconds(lambda: [step(task, optimizer, batch, rng) for batch in batches], 1)
    yield Row(f"Training, `hf/{name}`, `paper`, {STEPS} steps", "a plain loop", theirs, ours, 2)

    fast = replace(task, settings=task.settings.changed({"train.sampling": "clips"}))
    batch = fast.batches(rng)[0]
    captions = sum(len(task.training_clips[clip].captions) for clip in batch)
    theirs *= captions / sum(map(len, batches))
    ours = seconds(lambda: step(fast, optimizer, batch, rng), 1)
    yield Row(f"The same, `fast`, {captions} captions", "a plain loop", theirs, ours, 2)
