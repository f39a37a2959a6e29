"""All that some parts' results depend on: their settings, their code and their files."""

from dataclasses import dataclass, field
from typing import Any

from aac.parts import plugins, sources
from aac.parts.base import Part, Section


@dataclass
class Identity:
    inputs: dict[str, Any] = field(default_factory=dict)
    """Settings by their dotted names, and hashes under `file:NAME`."""
    files: dict[str, str] = field(default_factory=dict)
    """The hash of each of the user's files, by its path."""
    folders: dict[str, str] = field(default_factory=dict)
    """The folder of each of the user's modules."""
    modules: set[str] = field(default_factory=set)
    """The modules that run, from which the toolkit's own edited files are found."""
    edits: dict[str, str] = field(default_factory=dict)
    """The hashes of those edited files."""

    def add(self, prefix: str, name: str, section: Section, values: dict[str, Any]) -> None:
        """Take in one section. `name` chose it, and `values` are its settings by dotted names."""
        self.modules |= {cls.__module__ for cls in type(section).__mro__}
        if isinstance(section, Part):
            values = values | self._of_part(prefix, section)
        if plugin := plugins.plugin_of(name):
            self.inputs |= {f"file:{label}": value for label, value in plugin.digests.items()}
            self.files |= {str(plugin.files[k]): value for k, value in plugin.digests.items()}
            self.folders[name.partition(":")[0]] = str(plugin.folder)
            self.modules |= plugin.imports
        self.inputs |= {k: value for k, value in values.items() if _counts(section, k, value)}

    def _of_part(self, prefix: str, part: Part) -> dict[str, Any]:
        self.modules |= part.modules()
        instead = part.identity()
        for index, path in enumerate(part.files()):
            self.files[str(path.absolute())] = content = sources.content_digest(path)
            if content not in instead.values():
                self.inputs[f"file:{prefix} {index + 1} ({path.name})"] = content
        if part.version != 1:
            instead |= {"version": part.version}
        return {f"{prefix}.{setting}": value for setting, value in instead.items()}


def _counts(section: Section, name: str, value: Any) -> bool:
    """A built-in setting at the default of its first release is left out of keys.

    That default means "as before the setting existed", so a new setting changes no key.
    """
    setting = name.rpartition(".")[2]
    if not (known := type(section).model_fields.get(setting)) or not section.is_ours(setting):
        return True
    return value != sources.released()["defaults"].get(name, known.default)
