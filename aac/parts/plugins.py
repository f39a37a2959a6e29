"""Users' own code, named as `module:name`: finding its files, and importing it."""

import ast
import importlib
import sys
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aac.errors import InputError
from aac.parts import sources

WEIGHT_SUFFIXES = (".bin", ".ckpt", ".npy", ".npz", ".pt", ".pth", ".safetensors")
TOOLKIT = ("aac", "ablations")


@dataclass(frozen=True)
class Plugin:
    """A user's module or package, with all that it imports from outside the installed libraries."""

    folder: Path
    """The folder that holds the module or package."""
    files: dict[str, Path]
    """Its source files and the weight files that they name, by labels that survive a move."""
    digests: dict[str, str]
    imports: set[str]


_plugins: dict[str, Plugin] = {}
_known_before: set[str] = set()
user_files: set[str] = set()
"""The source files of all plugins, as stack frames spell them."""


def is_plugin(name: str) -> bool:
    """Whether it has the form `module:name`. A path that starts with a drive does not."""
    return ":" in name and not {"/", "\\"} & set(name.partition(":")[2])


def load(name: str) -> Any:
    """Import what `module:name` names. Code that was edited since its import is imported again."""
    module, _, attribute = name.partition(":")
    top, *inner = module.split(".")
    if not all(map(str.isidentifier, [top, *inner, attribute])) or inner[-1:] == ["py"]:
        raise InputError(f"{name!r} is not an import path. Write it as in 'my_module:MyPart'.")
    if top == "__main__":
        raise InputError(f"Workers cannot import {name!r}. Move {attribute} to a file of its own.")
    if top not in TOOLKIT and not _is_current(module):
        _import(name)
    if not callable(found := getattr(importlib.import_module(module), attribute, None)):
        raise InputError(f"{name!r}: the module {module} has no function or class {attribute!r}.")
    return found


def plugin_of(name: str) -> Plugin | None:
    """The code behind a part's name. None for code of the toolkit."""
    if not is_plugin(name):
        return None
    load(name)
    return _plugins.get(name.partition(":")[0])


def forget() -> None:
    """Have all users' code imported again, so that the files which it opens are seen again."""
    if _known_before:
        _unload({name for name in set(sys.modules) - _known_before if _is_local_module(name)})
    _plugins.clear()


def _import(name: str) -> None:
    module = name.partition(":")[0]
    importlib.invalidate_caches()
    if not _places(module.partition(".")[0]):
        raise InputError(
            f"{name!r}: there is no module {module}. "
            "Put it in the working folder or beside the study file, or install it."
        )
    if not _known_before:
        _known_before.update(sys.modules)
    tops = {label.split("/")[0].partition(".")[0] for label in _survey(module).files}
    _unload({m for m in set(sys.modules) if m.partition(".")[0] in tops and _is_local_module(m)})
    # Python's bytecode cache misses an edit that keeps the size and comes within one second.
    writes, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        importlib.import_module(module)
    except Exception as error:
        raise InputError(f"Importing {name!r} failed: {explain(error)}") from error
    finally:
        sys.dont_write_bytecode = writes
    _plugins[module] = _survey(module)  # The module may have added folders to the import path.


def explain(error: BaseException) -> str:
    """An exception in one line, with the last line of a user's code that it passed through."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in user_files]
    place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
    return f"{kind}{error}".strip().partition("\n")[0] + place


def _survey(module: str) -> Plugin:
    files: dict[str, Path] = {}
    imported: set[str] = set()
    queue = [module.partition(".")[0]]
    for top in queue:
        for label, path in _sources(top):
            user_files.add(str(path))
            files |= {label: path} | {f"{label}:{text}": file for text, file in _weights(path)}
            imported |= (names := sources.imports(path))
            tops = {name.partition(".")[0] for name in names}.difference(queue)
            queue += filter(_is_local, tops)
    digests = {label: sources.content_digest(path) for label, path in files.items()}
    return Plugin(_places(queue[0])[0].parent, files, digests, imported)


def _is_current(module: str) -> bool:
    if not (plugin := _plugins.get(module)) or module not in sys.modules:
        return False
    now = {label: sources.content_digest(path) for label, path in plugin.files.items()}
    folders = [place.parent for place in _places(module.partition(".")[0])]
    return now == plugin.digests and folders[:1] == [plugin.folder]


def _unload(modules: set[str]) -> None:
    for name in modules:
        del sys.modules[name]


def _is_local_module(name: str) -> bool:
    top = name.partition(".")[0]
    file = Path(str(getattr(sys.modules[name], "__dict__", {}).get("__file__")))
    ours = top in (*TOOLKIT, "tracking", "studies", "__main__") or top in sys.stdlib_module_names
    return not ours and file.suffix == ".py" and file.is_absolute() and not is_installed(file)


def is_installed(path: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def _places(top: str) -> list[Path]:
    """The file of a top-level module, or the folders of a package."""
    finders = (finder.find_spec(top, None) for finder in sys.meta_path)
    spec = next(filter(None, finders), None)
    if spec and spec.submodule_search_locations:
        return [Path(folder) for folder in spec.submodule_search_locations]
    return [Path(spec.origin)] if spec and spec.origin and spec.has_location else []


def _is_local(top: str) -> bool:
    if top in (*TOOLKIT, "__main__") or top in sys.stdlib_module_names:
        return False
    return not all(map(is_installed, _places(top)))


def _sources(top: str) -> Iterator[tuple[str, Path]]:
    for place in _places(top):
        for path in place.rglob("[!.]*.py") if place.is_dir() else [place]:
            label = path.relative_to(place.parent)
            if not any(part.startswith(".") for part in label.parts):  # Editors' backups.
                yield label.as_posix(), path


def _weights(source: Path) -> Iterator[tuple[str, Path]]:
    """Weight files that the code names. Native libraries open them where Python cannot see it."""
    for node in ast.walk(sources.syntax(source) or ast.Pass()):
        text = node.value if isinstance(node, ast.Constant) else None
        if isinstance(text, str) and text.endswith(WEIGHT_SUFFIXES) and len(text) < 250:
            places = (Path(text).expanduser(), source.parent / text)
            yield from ((text, place.absolute()) for place in places if place.is_file())
