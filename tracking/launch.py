"""A set of runs, and the pages that show it. The format of a page's view state is internal to
MLflow, so a browser tests it."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import shorten
from typing import Any
from urllib.parse import quote

from tracking.run import OURS, Run, artifacts, digest, legal_name, stamp

LATEST = f"{OURS}view"
DESCRIPTION = "mlflow.note.content"
LINE = re.compile(r"(?:\[[\w -]+\]\(#/experiments/\S*\)(?: · )?)+(?:\*[^*\n]*\*)?")
"""What a launch writes into the experiment's description: links, then its summary."""
CAPTIONS_VIEW = {"groupBy": None, "runListHidden": True}
SIDE_BY_SIDE = 10
"""The most runs whose captions MLflow shows at once."""


@dataclass(frozen=True)
class Launch:
    id: str
    """Names its links. A launch replaces the links and the report of one with the same id."""
    runs: list[Run]
    metrics: list[str]
    """The columns of scores. The first one orders the runs."""
    params: list[str] = field(default_factory=list)
    """Further columns."""
    group_by: str = ""
    """The tag whose values group the runs."""
    compared: list[str] = field(default_factory=list)
    """Keys of the runs whose captions are shown side by side."""
    summary: str = ""
    """Plain text, shown above the runs."""
    report: Path | None = None
    pages: dict[str, str] = field(default_factory=lambda: {"Report": "report.html"})
    """Link text -> file in the report's folder."""

    @property
    def tag(self) -> str:
        """Marks its runs, so that its pages never show or average the runs of another launch."""
        return f"{LATEST}.{self.id}"

    def fingerprint(self) -> str:
        report = stamp(artifacts({"report": self.report} if self.report else {}))
        runs = [run.fingerprint for run in self.runs]
        return digest([vars(self) | {"runs": runs}, report, self._view()])

    def experiment_tags(
        self, experiment: Any, ids: dict[str, str], report: str, room: int
    ) -> dict[str, str]:
        """Its views, and a description of at most `room` characters that starts with its links.

        `ids` has MLflow's id for each key, and `report` is the address of the attached report.
        """
        number, views = experiment.experiment_id, {self.id: self._view()}
        links = {text: f"{report}/{file}" for text, file in self.pages.items() if report}
        links["Scores"] = page(number, self.id)
        links["Curves"] = page(number, self.id) + "&compareRunsMode=CHART"
        for start in range(0, min(len(self.compared), 10 * SIDE_BY_SIDE), SIDE_BY_SIDE):
            chosen = ", ".join(f"'{ids[key]}'" for key in self.compared[start:][:SIDE_BY_SIDE])
            suffix = f"-{start // SIDE_BY_SIDE + 1}" if start else ""
            view = f"{self.id}-captions{suffix}"
            views[view] = self._view(f" AND attributes.run_id IN ({chosen})") | CAPTIONS_VIEW
            links[f"Captions{suffix}"] = page(number, view) + "&compareRunsMode=ARTIFACT"
        line = " · ".join(f"[{text}]({address})" for text, address in links.items())
        line += f" · *{_plain(self.summary)}*" if self.summary else ""

        before = experiment.tags.get(DESCRIPTION, "")
        lines = [line, *(old for old in LINE.findall(before) if f"={self.id})" not in old)]
        theirs = LINE.sub("", before).strip()
        while len(text := "\n\n".join([*lines, theirs]).strip()) > room and lines:
            lines.pop()
        tags = {f"mlflow.sharedViewState.{key}": json.dumps(view) for key, view in views.items()}
        return tags | {DESCRIPTION: text, LATEST: self.id}

    def _view(self, condition: str = "") -> dict[str, Any]:
        columns = [f"metrics.`{legal_name(name)}`" for name in self.metrics]
        columns += [f"params.`{legal_name(name)}`" for name in self.params]
        name = "attributes.`Run Name`"
        groups = [{"mode": "tag", "groupByData": self.group_by}]
        return {
            "searchFilter": f"tags.`{self.tag}` = 'yes'{condition}",
            "selectedColumns": columns,
            "columnOrder": [name, "runDateAndNestInfo", "duration", *columns],
            "columnWidths": {name: 320, "duration": 90} | dict.fromkeys(columns, 125),
            "orderByKey": columns[0],
            "orderByAsc": False,
            "chartsSearchFilter": "train_|validation_",  # or a bar chart per score comes first
            "runsHiddenMode": "SHOW_ALL",  # or charts would average only the ten best runs
            "groupBy": {"aggregateFunction": "average", "groupByKeys": groups}
            if self.group_by
            else None,
        }


def page(experiment: str, view: str) -> str:
    key = quote(view)
    return f"#/experiments/{experiment}/runs?workflowType=machine_learning&viewStateShareKey={key}"


def _plain(text: str) -> str:
    """Text that Markdown shows as it is."""
    text = shorten(text, 1200, placeholder=" …")
    return re.sub(r"[^\w ,.;()%=+·-]|_", lambda found: f"&#{ord(found[0])};", text)
