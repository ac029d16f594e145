"""What a search for settings leaves in its folder."""

import json
from dataclasses import asdict
from typing import Any

from pcct_ray.errors import redacted
from pcct_ray.models.settings import LearningSettings
from pcct_ray.pipelines.job import Job

SETTINGS_FILE = "config.toml"
TRIALS_FILE = "trials.json"


def save_trials(job: Job, trials: list[dict[str, Any]], best: dict[str, Any], settings: LearningSettings) -> None:
    """Write every trial as JSON, and as TOML the settings to fit with.

    Args:
        job: The search.
        trials: Each has its settings and its scores.
        best: The winner among them.
        settings: The winner's settings, with the others that the search was given.
    """
    defaults = asdict(settings.build({"preset": settings.preset})) | {"preset": "default"}
    lines = []
    for name, value in asdict(settings).items():
        line = f"{name} = {json.dumps(value, ensure_ascii=False)}\n"
        may_be_secret = name == "teacher_options" or redacted(line) != line
        if (name in best or value != defaults[name]) and not may_be_secret:
            lines.append(line)
    (job.work / SETTINGS_FILE).write_text("".join(lines))
    (job.work / TRIALS_FILE).write_json(trials)
    job.record.best_trial = best
    job.record.counts.trials = len(trials)
