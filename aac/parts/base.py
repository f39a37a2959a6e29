"""What all parts have in common."""

from inspect import get_annotations
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field

Share = Annotated[float, Field(ge=0, lt=1)]
Amount = Annotated[float, Field(ge=0)]
Count = Annotated[int, Field(ge=0)]
Size = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]


class Section(BaseModel):
    """A group of settings. Each field is one setting, and its docstring says what it means."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        strict=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
    )

    scope: ClassVar[str] = "training"
    """Each kind of stage reads the sections of some scopes. All training reads this default."""

    def unused(self) -> set[str]:
        """The settings that have no effect, because of the values of the others."""
        return set()

    @classmethod
    def is_ours(cls, setting: str) -> bool:
        """Whether the toolkit declares this setting. Presets leave a user's own settings alone."""
        owner = next(each for each in cls.__mro__ if setting in get_annotations(each))
        return owner.__module__.startswith("aac.")


class Part(Section):
    """One exchangeable piece of a captioner. Its fields are its settings."""

    version: ClassVar[int] = 1
    """Raise this when a release changes the part's results, so that stored ones are not used."""
    factory: ClassVar[str] = ""
    """The `module:name` of the function that builds it. Planning does not import that module."""

    def files(self) -> list[Path]:
        """Files that the part reads. Those that it opens from Python need not be listed."""
        return []

    def identity(self) -> dict[str, Any]:
        """What to put in a stage's key in place of a setting's own value."""
        return {}

    def modules(self) -> set[str]:
        """The modules that building it imports by name."""
        return {self.factory.partition(":")[0]}

    def _call_factory(self, *arguments: Any, **settings: Any) -> Any:
        if not self.factory:
            raise NotImplementedError(f"{type(self).__name__} needs a `build` method")
        return resolve_name(self.factory)(*arguments, **settings)
