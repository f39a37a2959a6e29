"""Front ends: a waveform in, the encoder's input out."""
