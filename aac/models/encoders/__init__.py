"""Encoders: spectrograms or waveforms in, (time, channels) out, as an ordered list of blocks."""
