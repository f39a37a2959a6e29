"""What a study found, in the terminal and as files. Libraries load only when they are needed."""

from ablations.analysis.results import Results
from ablations.report import manifest


def write(results: Results) -> None:
    """Bring `results.folder` up to date: report.html, the tables, the figures and the CSV files."""
    fingerprint = manifest.fingerprint(results)
    if not manifest.is_current(results.folder, fingerprint):
        from ablations.report.build import build

        build(results, fingerprint)


def show(results: Results) -> None:
    """Print the answer, the tables and their footnotes."""
    from ablations.analysis import summary
    from ablations.report import terminal

    terminal.show(summary.summarize(results))
