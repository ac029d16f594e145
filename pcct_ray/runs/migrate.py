"""Lifting what earlier releases stored to today's formats, as it is opened.

A saved model needs no lifting. Its later formats only added fields, whose defaults are what the earlier ones meant.
"""

from typing import Any

Json = dict[str, Any]

# These settings were added later. Each value here gives the behaviour of a release that lacked the setting.
_SETTINGS_ADDED_SINCE: Json = {
    "encoding": None,
    "header_row": None,
    "no_header": False,
    "themes": None,
    "student": "full",
    "parents": {},
    "teacher_url": None,
    "thread_column": None,
    "about": None,
    "about_column": None,
    "as_printed": [],
}
_NO_FINDINGS: Json = {"records": 0, "duplicates": 0, "gold": 0, "sentences": [], "warnings": []}


def lift_record(record: Json) -> Json:
    """Return the content of a run.json in format 2, in which labels/ may hold copies of a record."""
    if record["format_version"] >= 2:
        return record
    lifted: Json = {"input_fingerprint": None, "seconds": {}, "warnings": [], "work_layout": 0} | record
    lifted["format_version"] = 2
    lifted["settings"] = _SETTINGS_ADDED_SINCE | record["settings"]
    lifted["equivalent_settings"] = _changed_defaults(record["settings"])
    lifted.setdefault("entries", _entries_of(record["settings"]))

    # The first release had one column of groups, and no other findings.
    if group_column := lifted.pop("group_by", None):
        lifted.setdefault("findings", _NO_FINDINGS | {"options": {"group_by": [group_column]}})
    if "findings" in lifted:
        lifted["findings"] = {"copies": 0, "replaced": 0} | lifted["findings"]
    return lifted


def _changed_defaults(settings: Json) -> Json:
    """Return today's value of each old default that the job used, so that its command still matches the folder."""
    today: Json = {"student": "auto"}
    is_of_categories = not settings.get("command", "").startswith("prefer")
    has_small_teacher = settings.get("teacher", "small") == "small"
    if is_of_categories and has_small_teacher and settings.get("learning_rate") == 1e-4:
        today["learning_rate"] = 3e-4
    had_default_nli = settings.get("nli_model") == "MoritzLaurer/deberta-v3-xsmall-zeroshot-v1.1-all-33"
    if had_default_nli and settings.get("teacher") != "small":
        today["nli_model"] = "MoritzLaurer/deberta-v3-large-zeroshot-v2.0"
    if settings.get("command") == "prefer predict" and settings.get("teacher") == "google/flan-t5-large":
        today["teacher"] = "MoritzLaurer/deberta-v3-large-zeroshot-v2.0"
    return today


def _entries_of(settings: Json) -> list[str]:
    """Return what a job wrote, for a record that does not list it."""
    match settings.get("command"):
        case "fit" | "prefer train":
            return ["rejected", "model"]
        case "label" if settings.get("model"):
            return ["labels", "rejected", "report.html"]
        case "label":
            return ["labels", "rejected", "report.html", "model"]
        case "prefer predict" if settings.get("entities"):
            return ["preferences", "rejected", "report.html", "ranking.csv"]
        case "prefer predict":
            return ["preferences", "rejected", "report.html"]
        case _:
            return ["config.toml", "trials.json"]
