"""Each encoder, frozen, against its stock float32 module run clip by clip without padding."""

from collections.abc import Iterator

import torch

from aac.data.corpus import Corpus
from aac.frontends.extractor import Extractor
from aac.models.network import build_encoder
from aac.runtime.cpu import tune_memory
from aac.runtime.device import autocast
from benchmarks import stock, stock_encoders
from benchmarks.timing import Row, seconds
from benchmarks.workshop import Workshop, flops

PANNS = ("cnn10", "cnn14", "resnet54")
CLIPS = 4


@torch.no_grad()
def rows(corpus: Corpus) -> Iterator[Row]:
    shops = {name: Workshop(corpus, encoder__name=name) for name in PANNS + stock_encoders.NAMES}
    theirs = {name: _stock_seconds(name, shop) for name, shop in shops.items()}
    tune_memory()
    for name, shop in shops.items():
        yield Row(f"Inference, {name}", "the stock float32 module", theirs[name], *_ours(shop))


def _clips(shop: Workshop) -> list[torch.Tensor]:
    clips = shop.corpus.splits["development"][:CLIPS]
    extract = Extractor(shop.settings.features, shop.settings.input, shop.device)
    return [extract(extract.read(clip.path)) for clip in clips]


def _stock_seconds(name: str, shop: Workshop) -> float:
    if name in PANNS:
        module, prepare = stock.Panns(name).eval(), lambda clip: clip[None]
    else:
        module, prepare = stock_encoders.stock(name)
    module, inputs = module.to(shop.device), [prepare(clip) for clip in _clips(shop)]
    return seconds(lambda: [module(each) for each in inputs], 2)


def _ours(shop: Workshop) -> tuple[float, float, float]:
    encoder, clips = build_encoder(shop.settings).to(shop.device).eval(), _clips(shop)

    def run() -> None:
        with autocast(shop.device, shop.settings.precision):
            encoder(clips)

    return seconds(run), 3, flops(run)
