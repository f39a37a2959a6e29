"""pyproject.toml declares what the code imports, and nothing else."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
OURS = ("aac", "ablations", "studies", "tracking")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
DECLARED = {canonicalize_name(Requirement(line).name) for line in PROJECT["dependencies"]}
USED_FOR_THEIR_FILES = {"koreanize-matplotlib"}
OPTIONAL = {
    canonicalize_name(Requirement(line).name)
    for extra, lines in PROJECT["optional-dependencies"].items()
    for line in lines
    if extra != "dev"
}


def imported():
    """The distributions that provide each third-party module which the code imports."""
    modules = set()
    for path in (path for package in OURS for path in (ROOT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module.partition(".")[0])
    providers = packages_distributions()
    return {
        module: set(map(canonicalize_name, providers.get(module, [])))
        for module in modules - sys.stdlib_module_names - set(OURS)
    }


def test_the_declared_libraries_are_exactly_those_that_the_code_uses():
    providers = imported()
    assert [
        module for module, names in providers.items() if not names & (DECLARED | OPTIONAL)
    ] == []
    assert DECLARED - set().union(*providers.values()) <= USED_FOR_THEIR_FILES


def test_make_installs_a_pinned_version_of_each_that_the_declaration_allows():
    lines = (ROOT / "constraints.txt").read_text(encoding="utf-8").splitlines()
    pins = dict(line.partition(" ;")[0].split("==") for line in lines)
    for wanted in map(Requirement, PROJECT["dependencies"]):
        assert pins.get(canonicalize_name(wanted.name), "0") in wanted.specifier, "run `make lock`"
