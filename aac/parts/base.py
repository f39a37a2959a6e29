"""What all parts have in common."""

from typing import Annotated, ClassVar

from pydantic import BaseModel, ConfigDict, Field

Share = Annotated[float, Field(ge=0, lt=1)]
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


class Part(Section):
    """One exchangeable piece of a captioner. Its fields are its settings."""

    version: ClassVar[int] = 1
    """Raise this when a release changes the part's results, so that stored ones are not used."""
