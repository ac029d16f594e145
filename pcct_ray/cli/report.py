"""`pcct report`."""

from argparse import Namespace

from pcct_ray.analysis.digest import digest_labels
from pcct_ray.errors import PcctError
from pcct_ray.preference.standings import digest_preferences
from pcct_ray.report.page import PAGE, write_labels_report, write_preferences_report
from pcct_ray.runs.folder import finished_run


def run(arguments: Namespace) -> None:
    folder, record = finished_run(arguments.folder, "label", "prefer predict")
    if record["settings"]["command"] == "label":
        write_labels_report(folder, record, digest_labels(folder, record, arguments.group_by or record.get("group_by")))
    elif arguments.group_by:
        raise PcctError("A report of preferences has no groups. Leave out --group-by.")
    else:
        write_preferences_report(folder, record, digest_preferences(folder, record))
    print(f"The report is {folder / PAGE}")
