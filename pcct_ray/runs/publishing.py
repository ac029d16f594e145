"""Moving a job's finished results from work/ into their place."""

from pcct_ray.runs.lock import locked
from pcct_ray.runs.ownership import LOG, is_scrap, remove_entry
from pcct_ray.runs.record import FILE, RunRecord, read_record
from pcct_ray.runs.storage import Location

TABLES = ("labels", "preferences", "rejected")


def publish(folder: Location, record: RunRecord) -> None:
    """Carry out the record's plan, which names the entries to `remove`, to `move` and to `keep`.

    Each step is recorded before the next begins, so that an interrupted run can finish them.
    """
    plan, work = record["publishing"], folder / "work"
    for name in plan["remove"]:
        remove_entry(folder, name)
    plan["remove"] = []
    (folder / FILE).write_json(record)
    for name in [*plan["move"], LOG]:
        for file in filter(is_scrap, (work / name).files() if name in TABLES else []):
            file.remove()
        if (work / name).exists():
            (folder / name).parent.make_folder()
            (work / name).move(folder / name)
    work.remove()
    del record["publishing"]
    record.pop("appends_to", None)
    record.update(status="complete", entries=[*plan["move"], *plan["keep"]])
    (folder / FILE).write_json(record)


def finish_publishing(folder: Location) -> None:
    """Finish the moves of a job that was interrupted while it made them, if there was one."""
    if "publishing" not in (read_record(folder) or {}):
        return
    with locked(folder):
        record = read_record(folder)
        if record and "publishing" in record:
            publish(folder, record)
