"""Decoders: the encoder's output in, the next word's logits out."""
