"""Hashes of source code, and which files of the toolkit a user has edited since the release."""

import ast
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from aac.files import digest, file_digest, read_json

ROOT = Path(__file__).parents[2]
FOLDERS = ("aac", "ablations/stages")
"""The code that results come from."""
RELEASE = Path(__file__).with_name("released.json")
"""Written by `make fingerprints`: each file's hashes, and each setting's first default."""


@cache
def released() -> dict[str, Any]:
    return read_json(RELEASE)


def content_digest(path: Path) -> str:
    """A hash of a file. In Python code, comments, docstrings and layout do not count."""
    try:
        raw = file_digest(path)
    except OSError:
        return "missing"
    return _code_digest(path, raw) if path.suffix == ".py" else raw


def syntax(path: Path) -> ast.AST | None:
    """None for a file that does not parse. Importing it will say why."""
    return _syntax(path, file_digest(path)) if path.suffix == ".py" else None


def imports(path: Path) -> set[str]:
    """The dotted names that a file imports at run time, also inside its functions."""
    names = set()
    for node in _running(syntax(path) or ast.Pass()):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    return names


def toolkit_files() -> dict[str, Path]:
    paths = (path for folder in FOLDERS for path in (ROOT / folder).rglob("[!.]*.py"))
    return {path.relative_to(ROOT).as_posix(): path for path in sorted(paths)}


def edited() -> dict[str, str]:
    """The toolkit's files whose code differs from the release, with their hashes."""
    known = released()["sources"]
    return {
        label: content_digest(path)
        for label, path in toolkit_files().items()
        if file_digest(path) not in known.get(label, ())
        and content_digest(path) not in known.get(label, ())
    }


def among(edits: dict[str, str], modules: Iterable[str]) -> dict[str, str]:
    """Those edits that lie in these modules, or in the toolkit's modules that they import."""
    if not edits:
        return {}
    files, queue = toolkit_files(), list(set(modules))
    del files["aac/__init__.py"]  # Every import passes through it, and it computes nothing.
    reached = set()
    for module in queue:
        stem = module.replace(".", "/")
        for label in files.keys() & {f"{stem}.py", f"{stem}/__init__.py"}:
            reached.add(label)
            queue += imports(files[label]).difference(queue)
    return {label: value for label, value in edits.items() if label in reached}


@lru_cache(maxsize=4096)
def _code_digest(path: Path, raw: str) -> str:
    return digest(_plain(tree)) if (tree := _syntax(path, raw)) else raw


@lru_cache(maxsize=512)
def _syntax(path: Path, raw: str) -> ast.AST | None:
    try:
        return ast.parse(path.read_bytes())
    except (SyntaxError, ValueError):
        return None


def _plain(node: Any) -> Any:
    """A syntax tree as JSON data. Empty fields are left out, as new Pythons add such fields."""
    if isinstance(node, list):
        return [_plain(item) for item in node if not _is_docstring(item)]
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = {name: _plain(value) for name, value in ast.iter_fields(node) if value is not None}
    return [type(node).__name__, {name: value for name, value in fields.items() if value}]


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _running(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    if not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from _running(child)
