"""Users' own code, named as `module:factory`: finding it, hashing it and importing it."""

import ast
import importlib
import importlib.util
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from aac.errors import InputError
from aac.files import digest, file_digest

WEIGHT_SUFFIXES = (".bin", ".ckpt", ".npy", ".npz", ".pt", ".pth", ".safetensors")


def is_plugin(name: str) -> bool:
    return ":" in name


def resolve(name: str) -> Any:
    """Import what `module:factory` names."""
    locate(name)
    module, _, attribute = name.partition(":")
    try:
        found = getattr(importlib.import_module(module), attribute, None)
    except ImportError as error:
        raise InputError(f"Importing {name!r} failed: {error}.") from error
    if not callable(found):
        raise InputError(f"{name!r}: the module {module} has no function or class {attribute!r}.")
    return found


def locate(name: str) -> None:
    """Raise InputError unless `module:factory` names a module that exists. Runs none of it."""
    module, _, attribute = name.partition(":")
    top, *inner = module.split(".")
    if not all(map(str.isidentifier, [top, *inner, attribute])) or inner[-1:] == ["py"]:
        raise InputError(f"{name!r} is not an import path. Write it as in 'my_module:my_factory'.")
    if top == "__main__":
        raise InputError(f"Workers cannot import {name!r}. Move {attribute} to a file of its own.")
    importlib.invalidate_caches()
    places = _places(top)
    for part in inner:
        folders = [place / part for place in places if (place / part).is_dir()]
        spec = PathFinder.find_spec(part, [str(place) for place in places])
        places = folders or ([Path(spec.origin)] if spec and spec.origin else [])
    if not places:
        raise InputError(
            f"{name!r}: there is no module {module}. "
            "Put it in the working folder or beside the study file, or install it."
        )


def code_identity(name: str) -> str:
    """A hash of the code behind `module:factory`, which is not run. Empty for built-in names.

    It covers the module or its whole package, all that those import from outside the environment's
    libraries, and the weight files whose names they spell out.
    """
    if not is_plugin(name):
        return ""
    locate(name)
    hashes: dict[str, str] = {}
    queue = [name.partition(":")[0].partition(".")[0]]
    for top in queue:
        for label, path in _sources(top):
            hashes[label] = file_digest(path)
            nodes = _nodes(path)
            hashes |= {f"{label}:{text}": file_digest(file) for text, file in _weights(nodes, path)}
            queue += [found for found in _imports(nodes) - set(queue) if _is_local(found)]
    return digest(hashes)


def _places(top: str) -> list[Path]:
    """The file of a top-level module, or the folders of a package."""
    spec = None if top == "__main__" else importlib.util.find_spec(top)
    if spec and spec.submodule_search_locations:
        return [Path(folder) for folder in spec.submodule_search_locations]
    return [Path(spec.origin)] if spec and spec.origin and spec.has_location else []


def _is_local(top: str) -> bool:
    if top == __package__ or top in sys.stdlib_module_names:
        return False
    return any({"site-packages", "dist-packages"}.isdisjoint(place.parts) for place in _places(top))


def _sources(top: str) -> Iterator[tuple[str, Path]]:
    """Each source file, under a label that stays the same when the code moves."""
    for place in _places(top):
        for path in place.rglob("[!.]*.py") if place.is_dir() else [place]:
            label = path.relative_to(place.parent)
            if not any(part.startswith(".") for part in label.parts):  # Editors' backups.
                yield label.as_posix(), path


def _nodes(path: Path) -> list[ast.AST]:
    try:
        return list(ast.walk(ast.parse(path.read_bytes()))) if path.suffix == ".py" else []
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}.") from error


def _imports(nodes: list[ast.AST]) -> set[str]:
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    return {name.partition(".")[0] for name in names}


def _weights(nodes: list[ast.AST], source: Path) -> Iterator[tuple[str, Path]]:
    for node in nodes:
        text = node.value if isinstance(node, ast.Constant) else None
        if isinstance(text, str) and text.endswith(WEIGHT_SUFFIXES) and len(text) < 250:
            places = (Path(text).expanduser(), source.parent / text)
            yield from ((text, place) for place in places if place.is_file())
