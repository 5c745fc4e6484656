"""The result of `audit_data`: its findings and tables, and the files that it writes."""

import json
import re
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from second_opinion import paths
from second_opinion.audit.checks import FOUND, SUSPECTED, Result
from second_opinion.own.audit import Audit
from second_opinion.own.case import USER, USER_REFITTED
from second_opinion.own.report import findings_text
from second_opinion.own.report.page import OwnPage
from second_opinion.own.splits import INTERNAL
from second_opinion.rendering.markdown import format_markdown
from second_opinion.storage import outputs
from second_opinion.storage.csv_escaping import escape_formula

NAME = "own_data"


class DataAudit:
    """The result of `audit_data`. Jupyter displays it as the report.

    Parameters
    ----------
    audit : Audit
    prevalence : float
    images : bool
        As for `audit_data`.
    input_paths : list of Path
        The files that were read or saved, which `save` never overwrites.

    Attributes
    ----------
    checks : dict of str to Result
        Every check's result, by the name of its class.
    """

    def __init__(self, audit: Audit, prevalence: float, images: bool, input_paths: list[Path]) -> None:
        self._input_paths = input_paths
        self._audit, self._page = audit, OwnPage(audit, prevalence, images)
        self.checks: dict[str, Result] = audit.results

    def __repr__(self) -> str:
        lines = [
            findings_text.describe_finding(self._audit),
            *(f"{finding['kind']} ({finding['status']}): {finding['message']}" for finding in self.findings),
        ]
        if self._audit.study.generated:
            lines.insert(0, findings_text.GENERATED)
        return "\n\n".join("".join(filter(str.isprintable, line)) for line in lines)

    def _repr_html_(self) -> str:
        return self._page.render_output(has_files=self._audit.study.config.is_batch_run)

    @property
    def findings(self) -> list[dict[str, str]]:
        """The `kind`, `status` and `message` of each fault that was found or is suspected."""
        faults = findings_text.filter_by_status(self._audit, FOUND, SUSPECTED).values()
        return [{"kind": fault.kind, "status": fault.status, "message": fault.message} for fault in faults]

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Every score with its 95% interval, in the columns of `results.csv`. The headline's are first."""
        audit, rows = self._audit, []
        class_names, dataset = audit.data.classes.names, audit.data.path.stem
        if audit.study.generated:
            dataset = f"generated-{dataset}"
        for experiment in audit.experiments:
            has_auc = audit.has_scores or experiment.model not in (USER, USER_REFITTED)
            for row in experiment.make_result_rows(each_repeat=False):
                if has_auc or not re.match("(macro_)?auc", row["metric"]):
                    metric = re.sub(r"class \d+", lambda match: class_names[match[0]], row["metric"])
                    rows.append(row | {"report": NAME, "dataset": dataset, "metric": metric})
        return pd.DataFrame(rows, columns=outputs.COLUMNS["results"])

    @property
    def predictions(self) -> pd.DataFrame:
        """The headline's held-out predictions, with the user's class names. Empty for a list of files."""
        if (rows := self._audit.case.predictions) is None:
            return pd.DataFrame()
        names = self._audit.data.classes.spellings
        rows = rows.assign(label=rows["label"].map(names), predicted=rows["predicted"].map(names))
        return rows.rename(columns={f"score_{code}": f"score_{name}" for code, name in names.items()})

    @property
    def folds(self) -> pd.DataFrame:
        """Five folds with no known leakage: `sample`, `group` and `fold`. A group is a patient and all duplicates."""
        data = self._audit.data
        index = data.index[data.index[INTERNAL]]
        samples = (
            data.image_names[: len(index)] if data.image_names and self._audit.case.identifiers else index["sample"]
        )
        groups = pd.factorize(index["group"])[0] if index["group"].iloc[0] else np.arange(len(index))
        return pd.DataFrame({"sample": samples, "group": groups, "fold": index["fold"]})

    def _make_output_events(self) -> list[dict[str, Any]]:
        """Return an event for each output file except the page."""
        folds = self.folds
        if self._audit.case.identifiers:
            folds["sample"] = folds["sample"].map(escape_formula)
        files = {
            "folds.csv": folds.to_csv(index=False, lineterminator="\n"),
            "review.md": format_markdown(findings_text.make_review_paragraphs(self._audit)),
            "findings.json": json.dumps(self.findings, indent=1, ensure_ascii=False) + "\n",
        }
        results = {"kind": "report", "results": self.scores.drop(columns="report").to_dict("records")}
        return [*({"kind": "file", "name": name, "text": text} for name, text in files.items()), results]

    def save(self, output_directory: Path | str) -> Path:
        """Write `own_data.html`, `findings.json`, `results.csv`, `folds.csv` and `review.md`.

        Parameters
        ----------
        output_directory : Path or str
            If it is created, git ignores it. Only the unmodified files of an earlier audit are overwritten.

        Returns
        -------
        Path
            The path of the report.
        """
        directory = Path(output_directory).expanduser()
        outputs.verify_output_directory(directory, NAME, self._input_paths)
        paths.verify_untracked_directory(directory)
        if not directory.exists():
            paths.make_untracked_directory(directory)
        page = self._page.render_document()
        outputs.write_report(directory, NAME, page, self._make_output_events(), self._input_paths)
        return directory / f"{NAME}.html"

    def finish(self) -> None:
        """Send the output files and the findings to the command, if it is running this notebook."""
        config = self._audit.study.config
        if config.is_batch_run:
            for event in self._make_output_events():
                config.event_log.append(event.pop("kind"), **event, peak_memory=0)
            statuses = [finding["status"] for finding in self.findings]
            config.event_log.append("verdicts", text=repr(self), statuses=statuses)
