"""`pcct export`."""

from argparse import Namespace
from pathlib import PurePosixPath

from pcct_ray.errors import PcctError
from pcct_ray.report import export as rows
from pcct_ray.report.sheets import FORMATS, write_sheet
from pcct_ray.runs.folder import finished_run
from pcct_ray.runs.storage import Location


def run(arguments: Namespace) -> None:
    folder, record = finished_run(arguments.folder, "label", "prefer predict")
    if record["settings"]["command"] != "label":
        if arguments.by or arguments.uncertain is not None:
            raise PcctError("Preferences have one row a pair. Leave out --by and --uncertain.")
        name, found = "preferences", rows.pairs(folder)
    elif arguments.uncertain is not None:
        if arguments.uncertain < 1:
            raise PcctError(f"--uncertain cannot be {arguments.uncertain}. Give a number of segments, such as 200.")
        name, found = "uncertain", rows.uncertain(folder, record["settings"], arguments.uncertain)
    elif arguments.by == "record":
        name, found = "records", rows.records(folder, list(record["counts"]["categories"]))
    else:
        name, found = "segments", rows.segments(folder)
    target = Location.parse(arguments.output) if arguments.output else folder / f"{name}.{arguments.format or 'csv'}"
    ending = PurePosixPath(target.name).suffix.lower()[1:]
    if ending not in FORMATS or arguments.format not in (None, ending):
        wanted = f".{arguments.format}" if arguments.format else ".csv or .xlsx"
        raise PcctError(f"{target.name} does not end in {wanted}. Give --output a file name that does.")
    count = write_sheet(found, target, ending, overwrite=arguments.overwrite)
    print(f"Wrote {count:,} rows to {target}")
    if name == "uncertain":
        print('Correct its categories, joined by ";" or empty for none. Then fit again with --examples and that file.')
