"""Each command turns its flags into a configuration, calls a pipeline, and shows the result."""

import json
from collections.abc import Callable
from dataclasses import fields
from typing import Any

from pcct_ray.analysis.options import FindingsOptions
from pcct_ray.cli import summary
from pcct_ray.cli.console import ConsoleProgress
from pcct_ray.corpus.files.sources import ReadOptions
from pcct_ray.corpus.labels.labelled import LabelColumns
from pcct_ray.pipelines import config, discover, label, prefer, preview, results, tune
from pcct_ray.runs.finished import FinishedRun

Flags = dict[str, Any]

_JOBS: dict[str, tuple[type[config.JobConfig], Callable[..., FinishedRun], Callable[[FinishedRun], None]]] = {
    "discover": (config.DiscoverConfig, discover.discover, summary.print_discovery),
    "fit": (config.FitConfig, label.fit, summary.print_fit),
    "label": (config.LabelConfig, label.label, summary.print_labels),
    "prefer train": (config.PreferenceConfig, prefer.train, summary.print_preference_fit),
    "prefer predict": (config.PredictConfig, prefer.predict, summary.print_preferences),
    "tune aspects": (config.PromptSearchConfig, tune.search_prompts, summary.print_prompt_search),
    "tune preference": (config.LayerSearchConfig, tune.search_layers, summary.print_layer_search),
}


def run(command: str, flags: Flags) -> None:
    if command in _JOBS:
        kind, pipeline, show = _JOBS[command]
        finished = pipeline(kind.from_flags(flags), ConsoleProgress())
        (summary.print_already_done if finished.reused else show)(finished)
    else:
        {"preview": _preview, "report": _report, "evaluate": _evaluate, "export": _export}[command](flags)


def _preview(flags: Flags) -> None:
    summary.print_preview(preview.preview(config.PreviewConfig.from_flags(flags), ConsoleProgress()))


def _report(flags: Flags) -> None:
    flags["group_by"] = flags["group_by"] and tuple(flags["group_by"])
    flags["no_mask"] = bool(flags["no_mask"])
    options = FindingsOptions(**{field.name: flags[field.name] for field in fields(FindingsOptions)})
    gold = _gold_file(flags) if flags["gold"] else None
    summary.print_report(results.report(flags["folder"], options, gold, ConsoleProgress()))


def _gold_file(flags: Flags) -> results.GoldFile:
    columns = LabelColumns(flags["label_column"], flags["text_column"])
    options = ReadOptions(flags["encoding"], flags["header_row"], bool(flags["no_header"]))
    return results.GoldFile(flags["gold"], columns, options)


def _evaluate(flags: Flags) -> None:
    scores = results.evaluate(flags["folder"], _gold_file(flags), ConsoleProgress())
    if flags["json"]:
        print(json.dumps(scores))
    else:
        summary.print_scores(scores)


def _export(flags: Flags) -> None:
    written = results.export(**flags)
    print(f"Wrote {written.rows:,} rows to {written.file}")
    if flags["uncertain"]:
        print('Correct its categories, joined by ";" or empty for none. Then fit again with --examples and that file.')
    if flags["random"]:
        print('Correct the categories and sentiments of every row, joined by ";". Then give it to pcct report --gold.')
