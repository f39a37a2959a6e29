"""What a study found, in the terminal and as files. Libraries load only when they are needed."""

from pathlib import Path

from ablations.analysis.results import Results
from ablations.report import folders, manifest


def write(results: Results) -> Path:
    """Bring the report's page, tables, figures and CSV files up to date. Returns their folder."""
    folder, fingerprint = folders.claim(results), manifest.fingerprint(results)
    if not manifest.is_current(folder, fingerprint):
        from ablations.report.build import build

        build(results, folder, fingerprint)
    return folder


def show(results: Results) -> None:
    """Print the answer, the tables and their footnotes."""
    from ablations.analysis import summary
    from ablations.report import terminal

    terminal.show(summary.summarize(results))
