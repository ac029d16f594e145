"""`pcct tune aspects`."""

import json
from argparse import Namespace
from dataclasses import asdict, replace
from typing import Any

from pcct_ray.cli.arguments import merge_config
from pcct_ray.cli.console import logging_to
from pcct_ray.cli.run import fit_request, open_job
from pcct_ray.cli.summary import print_table
from pcct_ray.corpus.labelled import digest, read_labelled
from pcct_ray.engine.session import find_cluster, ray_session
from pcct_ray.settings import Settings

_SEARCHED = ("vocabulary_size", "match", "top_k", "template")
_MOST_GOLD = 2000


def run(arguments: Namespace) -> None:
    settings = Settings.build(merge_config(arguments))
    arguments.examples = None
    request = fit_request(arguments, _as_teacher(settings))
    known = [category.name for category in request.categories]
    gold = read_labelled(arguments.gold, known) if arguments.gold else []
    gold = gold[:: len(gold) // (_MOST_GOLD + 1) + 1]
    corpus, folder = open_job(arguments, request.identity() | {"preset": settings.preset, "gold": digest(gold)})
    result = folder.location / "config.toml"
    if folder.complete:
        print(f"Already done. The settings are in {result}")
        return
    request.check_models()
    address = find_cluster(arguments.address) or "local"
    folder.begin()
    with logging_to(folder.location) as progress:
        with ray_session(address, progress):
            from pcct_ray.engine import job
            from pcct_ray.engine.tune import search_aspects

            found = job.read(corpus, not arguments.no_split, progress)
            trials = search_aspects(found.segments, job.settle(request, folder), gold, folder.work, progress)
        objective = "gold" if gold else "agreement"
        best = max(trials, key=lambda trial: trial[objective])
        (folder.location / "trials.json").write_json(trials)
        result.write_text(_as_toml(settings, best))
        job.record(folder, progress, trials=len(trials))
        folder.finish()
    scores = [name for name in ("agreement", "gold") if name in best]
    rows = [
        [label, *(str(trial[name]) for name in _SEARCHED), *(f"{trial[name]:.1f}" for name in scores)]
        for label, trial in (("before", trials[0]), ("best", best))
    ]
    print_table(["", "N", "M", "K", "template", *scores], rows)
    print(f"\nUse them with --config {result}")


def _as_teacher(settings: Settings) -> Settings:
    """The search always consults the teacher. Under the paper's preset, the encoder is what fills the mask."""
    return (
        replace(settings, preset="default", prompt_model=settings.encoder) if settings.preset == "paper" else settings
    )


def _as_toml(settings: Settings, best: dict[str, Any]) -> str:
    """The best trial, with the other settings that the search was given."""
    defaults = asdict(Settings.build({"preset": settings.preset})) | {"preset": "default"}
    chosen = {name: value for name, value in asdict(settings).items() if value != defaults[name]}
    chosen |= {name: best[name] for name in _SEARCHED}
    return "".join(f"{name} = {json.dumps(value, ensure_ascii=False)}\n" for name, value in chosen.items())
