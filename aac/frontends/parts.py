"""The built-in front ends."""

from aac.parts.front_end import FrontEnd, Spectrogram


class Mel(Spectrogram):
    factory = "aac.frontends.mel:Mel"


class ConstantQ(Spectrogram):
    factory = "aac.frontends.cqt:ConstantQ"


class Gammatone(Spectrogram):
    factory = "aac.frontends.gammatone:Gammatone"


class Waveform(FrontEnd):
    factory = "aac.frontends.waveform:Waveform"
