"""The tokeniser of a pre-trained language model."""

from collections.abc import Iterable
from functools import cached_property

from transformers import AutoConfig, AutoTokenizer

from aac.errors import InputError
from aac.models.hub import HubModel
from aac.models.vocabulary import Vocabulary
from aac.text import FUNCTION_WORDS, join, tokenize

WORD_STARTS = ("Ġ", "▁")


class Subwords(Vocabulary):
    """Reads and writes captions as the metrics see them: lower case, without punctuation."""

    def __init__(self, hub: HubModel) -> None:
        config = hub.load(AutoConfig)
        self.tokenizer = tokenizer = hub.load(AutoTokenizer)
        plain = tokenizer.encode("a", add_special_tokens=False)
        if tokenizer.eos_token_id is None or not plain:
            raise InputError(f"{hub.name} has no tokeniser with an end token.")
        # A model may have more outputs than its tokeniser has tokens.
        size = config.get_text_config(decoder=True).vocab_size
        super().__init__(word or "" for word in tokenizer.convert_ids_to_tokens([*range(size)]))
        self.pad = self.end = tokenizer.eos_token_id
        marked = tokenizer.encode("a")
        opening = [config.decoder_start_token_id] if config.is_encoder_decoder else []
        opening += marked[: marked.index(plain[0])]
        bos = self.end if tokenizer.bos_token_id is None else tokenizer.bos_token_id
        *self.lead, self.start = opening or [bos]
        """`lead` is what the model expects before the start token, such as BART's `</s>`."""
        added = {index for index, token in tokenizer.added_tokens_decoder.items() if token.special}
        unusable = added.union(tokenizer.all_special_ids, range(len(tokenizer), size))
        self.banned = sorted(index for index in unusable - {self.end} if index < size)

    def encode(self, caption: str) -> list[int]:
        text = " " + join(tokenize(caption))  # The space gives the first word its usual tokens.
        return [self.start, *self.tokenizer.encode(text, add_special_tokens=False), self.end]

    def decode(self, ids: Iterable[int]) -> str:
        return join(tokenize(self.tokenizer.decode(list(ids), skip_special_tokens=True)))

    @cached_property
    def repeatable(self) -> list[bool]:
        """All but the first piece of a content word."""
        free = FUNCTION_WORDS | {""}
        return [not word.startswith(WORD_STARTS) or word[1:] in free for word in self.words]
