"""The network: encoders, adapters, decoders, and how they are saved."""
