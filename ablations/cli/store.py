"""`ablations store`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from ablations.cli.saved_options import OutOption


def store(
    out: OutOption = Path("runs"),
    free: Annotated[bool, Option("--free", help="Delete the caches. No result is lost.")] = False,
) -> None:
    """Show how much disk space the studies use, or delete their caches."""
    from aac.errors import InputError
    from ablations.execution.space import free_caches, usage
    from ablations.execution.store import Store
    from ablations.stages.kinds import CACHES

    kept = Store(out.expanduser())
    if not kept.root.exists():
        raise InputError(f"{out} holds no store. Give the --out that the studies ran with.")
    if free:
        free_caches(kept)
    sizes = usage(kept)
    for kind, size in [*sizes.most_common(), ("total", sizes.total())]:
        print(f"{kind:12}{size / 1e9:9.3f} GB{'  cache' if kind in CACHES else ''}")
