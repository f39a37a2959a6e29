"""The short way to write an encoder or a front end: a plain function, with no new settings."""

import ast
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from aac.parts import plugins, sources
from aac.parts.base import Count, Size
from aac.parts.encoder import Encoder
from aac.parts.front_end import Input, Spectrogram

if TYPE_CHECKING:
    from torch import nn


class EncoderFunction(Encoder):
    """`function(settings)`, which may read what any built-in encoder reads."""

    width: Annotated[float, Field(gt=0, le=4)] = 1.0
    depth: Count = 0
    fold: Literal["simple", "time-preserving"] = "time-preserving"
    frames: Count = 2048
    section: Size = 1

    def build_within(self, settings: Any) -> "nn.Module":
        return plugins.load(self.name)(settings)

    def other_sections(self) -> set[str]:
        """Every attribute name that the code reads without calling it. Some may be sections."""
        plugin = plugins.plugin_of(self.name)
        trees = filter(None, map(sources.syntax, plugin.files.values() if plugin else ()))
        nodes = [node for tree in trees for node in ast.walk(tree)]
        called = {node.func for node in nodes if isinstance(node, ast.Call)}
        return {n.attr for n in nodes if isinstance(n, ast.Attribute) and n not in called}


class FrontEndFunction(Spectrogram):
    """`function(spec)`."""

    def build(self, spec: Input) -> "nn.Module":
        return plugins.load(self.kind)(spec)
