"""Tiny language models with random weights, saved as `transformers` saves real ones."""

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

TEXT = [" a low tone rings", " a middle beep sounds on", " a high dog barks and the rain falls"]
SPECIALS = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>"}
IDS = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2, "vocab_size": 64}
BART = {"encoder_layers": 1, "encoder_ffn_dim": 8, "decoder_layers": 2, "decoder_ffn_dim": 32}
LLAMA = {"num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2}
SIZES = {
    "bart": BART | {"d_model": 16, "init_std": 0.3, "forced_eos_token_id": None},
    "t5": {"d_model": 16, "d_ff": 32, "d_kv": 4, "num_layers": 2, "decoder_start_token_id": 1},
    "gpt2": {"n_embd": 16, "n_layer": 2, "n_head": 2, "initializer_range": 0.3},
    "llama": LLAMA | {"hidden_size": 16, "intermediate_size": 32, "initializer_range": 0.3},
}


def write_language_model(folder, family, seed=7):
    """Returns the value for `decoder.kind`."""
    pieces = Tokenizer(models.BPE())
    pieces.pre_tokenizer, pieces.decoder = pre_tokenizers.ByteLevel(), decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=60, special_tokens=[*SPECIALS.values()], show_progress=False
    )
    pieces.train_from_iterator(TEXT, trainer)
    if family == "bart":
        pieces.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    # As in the real GPT-2, one token both starts and ends a text.
    specials = SPECIALS | ({"bos_token": "</s>"} if family == "gpt2" else {})
    transformers.PreTrainedTokenizerFast(tokenizer_object=pieces, **specials).save_pretrained(
        folder
    )
    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(family, **IDS, **SIZES[family])
    auto_class(config).from_config(config).save_pretrained(folder)
    return f"hf/{folder}"


def auto_class(config):
    crossing = config.is_encoder_decoder
    return transformers.AutoModelForSeq2SeqLM if crossing else transformers.AutoModelForCausalLM
