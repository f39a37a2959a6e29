"""Small inputs for the encoders that read files."""

import numpy as np
import torch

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


def tiny_models():
    """For each family of `transformers`: a small model's class and config, and its front end."""
    import transformers as t

    size = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}
    size |= {"intermediate_size": 32}
    waves = size | {"conv_dim": (8, 8, 8), "conv_kernel": (10, 8, 8), "conv_stride": (5, 8, 8)}
    waves |= {"num_conv_pos_embeddings": 8, "num_conv_pos_embedding_groups": 2}
    whisper = {"d_model": 16, "encoder_layers": 3, "decoder_layers": 1, "encoder_ffn_dim": 32}
    whisper |= {"encoder_attention_heads": 2, "decoder_attention_heads": 2, "decoder_ffn_dim": 8}
    clap = {"patch_embeds_hidden_size": 4, "hidden_size": 32, "depths": (1, 2, 1, 1)}
    clap |= {"num_attention_heads": (1, 1, 2, 2)}
    samples = t.Wav2Vec2FeatureExtractor()
    return {
        "wav2vec2": (t.Wav2Vec2ForCTC, t.Wav2Vec2Config(**waves), samples),
        "hubert": (t.HubertModel, t.HubertConfig(**waves, do_stable_layer_norm=True), samples),
        "wavlm": (t.WavLMModel, t.WavLMConfig(**waves), samples),
        "conformer": (t.Wav2Vec2ConformerModel, t.Wav2Vec2ConformerConfig(**waves), samples),
        "w2v-bert": (
            t.Wav2Vec2BertModel,
            t.Wav2Vec2BertConfig(**size),
            t.SeamlessM4TFeatureExtractor(),
        ),
        "whisper": (
            t.WhisperForConditionalGeneration,
            t.WhisperConfig(**whisper, max_source_positions=100),
            t.WhisperFeatureExtractor(chunk_length=2),
        ),
        "ast": (
            t.ASTForAudioClassification,
            t.ASTConfig(**size, max_length=206),
            t.ASTFeatureExtractor(max_length=206),
        ),
        "clap": (
            t.ClapModel,
            t.ClapConfig(audio_config=clap, text_config=size | {"vocab_size": 8}),
            t.ClapFeatureExtractor(truncation="rand_trunc"),
        ),
    }


def write_model(family, folder, seed=0):
    """Save such a model with random weights, and return it with its front end."""
    kind, config, front_end = tiny_models()[family]
    torch.manual_seed(seed)
    model = kind(config).eval()
    for value in model.parameters():  # So that no norm or bias is left without effect.
        value.data += 0.05 * torch.randn_like(value)
    model.save_pretrained(folder)
    front_end.save_pretrained(folder)
    return model, front_end
