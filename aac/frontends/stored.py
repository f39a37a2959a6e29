"""The front end of features that were computed beforehand."""

from torch import Tensor, nn

from aac.errors import InputError
from aac.parts.front_end import Input


class Stored(nn.Module):
    """Passes on (frames, channels), and refuses anything else."""

    def __init__(self, spec: Input) -> None:
        super().__init__()
        self.channels = spec.bins

    def forward(self, features: Tensor) -> Tensor:
        if features.shape[1:] != (self.channels,):
            given = "audio" if features.ndim == 1 else f"the shape {tuple(features.shape)}"
            raise InputError(
                f"{given}: this model was trained on stored features. It needs a .npy file of "
                f"the shape (frames, {self.channels}), made in the same way as those."
            )
        return features
