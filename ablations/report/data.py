"""Footnotes on the data that the arms learned from, and on the epochs that it gave them."""

from collections.abc import Iterator

from ablations.analysis.rows import Row, assignments
from ablations.analysis.summary import Summary
from ablations.report.wording import count, grouped, names


def notes(summary: Summary) -> list[str]:
    return [*_left_out(summary), *_epochs(summary), *_saved_models(summary)]


def _left_out(summary: Summary) -> Iterator[str]:
    own = summary.results.corpus
    every = [row.cells[0].settings for row in summary.rows]
    named = {source.key: name for each in every for name, source in each.corpora.items()}
    trained = [source.key for each in every for source in each.used_corpora(training=True)]
    corpora = {"The study's own corpus": own} if own.others else {}
    corpora |= {f"The corpus {named[key]}": own.others[key] for key in trained}
    for name, corpus in corpora.items():
        yield (
            f"{name} has {count(len(corpus.splits['development']), 'training clip')}, after "
            f"leaving out {corpus.left_out:,} whose recordings another corpus holds out."
        )


def _epochs(summary: Summary) -> Iterator[str]:
    study = summary.study
    preset = study.preset.base | study.preset.untrained

    def scaled(row: Row) -> str:
        used = row.cells[0].settings.from_preset()
        return assignments({name: value for name, value in used.items() if value != preset[name]})

    for values, rows in grouped((row, scaled(row)) for row in summary.rows).items():
        which = "" if len(rows) == len(summary.rows) else f" for {names(rows)}"
        if values:
            yield (
                f"With few training clips, the {study.preset_name} preset trains for more "
                f"epochs{which}: {values}."
            )


def _saved_models(summary: Summary) -> Iterator[str]:
    if rows := [row for row in summary.rows if row.cells[0].settings.start.start_from]:
        yield (
            f"Started from a saved model: {names(rows)}. What that model learned from was not "
            "checked against the evaluation clips."
        )
