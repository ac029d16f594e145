"""A finished job's results as DataFrames, and its report as a notebook shows it."""

import html
import io
from collections.abc import Iterable

import pandas as pd
import pyarrow as pa

from pcct_ray.corpus.fingerprints import FINGERPRINT
from pcct_ray.errors import PcctError
from pcct_ray.pipelines.categories.discover import THEMES_FILE
from pcct_ray.pipelines.categories.findings import summary_sheet
from pcct_ray.pipelines.preferences.predict import RANKING_FILE
from pcct_ray.report.export import record_rows
from pcct_ray.report.page import PAGE
from pcct_ray.report.summary_tables import read_summary
from pcct_ray.runs.finished import FinishedRun


class Results:
    """The output folder of a finished job. Get one from `pcct_ray.run`, `prefer`, `discover` or `results`.

    Each method reads a whole table into memory. As the last value of a notebook's cell, it shows the report.

    Attributes:
        path: The folder.
    """

    def __init__(self, run: FinishedRun) -> None:
        self._run = run
        self.path = str(run.folder)

    def segments(self) -> pd.DataFrame:
        """Return a row for each segment, in the input's order. For a job of preferences, a row is a pair."""
        if self._run.command == "prefer predict":
            return self.preferences()
        return self._table("labels", "label")

    def records(self) -> pd.DataFrame:
        """Return a row for each record of the input, in its order, with the categories of all its segments.

        Each category has a column `sentiment_NAME`. A record that gave no segment has its reason in `rejected`.
        """
        self._require("label")
        return pd.DataFrame(list(record_rows(self._run)))

    def summary(self, name: str) -> pd.DataFrame:
        """Return one of the tables of findings.

        Args:
            name: `categories`, `any_category` or `accuracy`. Where the job had the columns for it, `groups`, `trends`,
                `group_trends`, `changes`, `drivers`, `ratings` or `change_drivers`. A job that found themes has
                `themes`, and for a job of discovery that is the only one. One that rated its complaints has `gravest`.
        """
        if (self._run.command, name) == ("discover", "themes"):
            sheet = read_summary(self._run.folder / THEMES_FILE)
        else:
            self._require("label")
            sheet = summary_sheet(self._run, name)
        return pd.DataFrame(list(sheet.rows), columns=list(sheet.columns or ()))

    def categories(self) -> pd.DataFrame:
        """Return a row for each category that discovery proposed, with its share of the sample and three examples."""
        self._require("discover")
        return pd.DataFrame(self._run.record.proposals, columns=["category", "description", "share", "examples"])

    def preferences(self) -> pd.DataFrame:
        """Return a row for each pair, in the input's order."""
        return self._table("preferences", "prefer predict")

    def ranking(self) -> pd.DataFrame:
        """Return each entity's strength with its 95% interval, the strongest first."""
        self._require("prefer predict")
        if not self._run.record.settings["entities"]:
            raise PcctError(f"{self.path} has no ranking. Run the job with entities to get one.")
        content = io.BytesIO((self._run.folder / RANKING_FILE).read_bytes())
        return pd.read_csv(content, dtype={"entity": str}, keep_default_na=False, na_values=[""])

    def __repr__(self) -> str:
        return f"pcct_ray.results({self.path!r})"

    def _repr_html_(self) -> str | None:
        """The page goes into a frame, so that neither its styles nor its text can reach the notebook."""
        page = self._run.folder / PAGE
        if not page.exists():
            return None
        content = html.escape(page.read_bytes().decode())
        style = "width:100%;height:720px;border:0"
        sandbox = "allow-scripts allow-downloads"
        return f'<iframe title="Report" sandbox="{sandbox}" style="{style}" srcdoc="{content}"></iframe>'

    def _table(self, name: str, command: str) -> pd.DataFrame:
        self._require(command)
        parts = self._run.parts(name)
        columns = [column for column in parts.schema().names if column != FINGERPRINT]
        return to_frame(parts.in_input_order(columns))

    def _require(self, command: str) -> None:
        if self._run.command != command:
            raise PcctError(
                f"{self.path} was written by pcct {self._run.command}. This table comes from pcct {command}."
            )


def to_frame(tables: Iterable[pa.Table]) -> pd.DataFrame:
    """Return the tables as one DataFrame, with plain lists where pandas would hold arrays."""
    table = pa.concat_tables(tables)
    frame: pd.DataFrame = table.to_pandas(ignore_metadata=True)
    for field in table.schema:
        if pa.types.is_list(field.type):
            frame[field.name] = pd.Series(table[field.name].to_pylist(), dtype=object)
    return frame
