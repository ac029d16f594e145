"""`pcct tune aspects` and `pcct tune preference`."""

import json
from argparse import Namespace
from dataclasses import asdict, replace
from typing import Any

from pcct_ray.aspects.settings import Settings
from pcct_ray.cli.arguments import merge_config, names
from pcct_ray.cli.jobs import already_done, open_folder, running
from pcct_ray.cli.prefer import check_models, open_training, warn_if_unnamed
from pcct_ray.cli.run import fit_request, open_segments
from pcct_ray.cli.terminal import print_table
from pcct_ray.corpus.labelled import digest, read_labelled
from pcct_ray.engine.session import ray_session
from pcct_ray.errors import PcctError
from pcct_ray.models.training_config import TrainingConfig
from pcct_ray.preference.pair_files import read_training_set
from pcct_ray.preference.settings import PreferenceSettings
from pcct_ray.runs.folder import RunFolder
from pcct_ray.runs.progress import Progress

_SEARCHED = ("vocabulary_size", "match", "top_k", "template")
_MOST_GOLD = 2000
_DEPTHS = range(6, 31, 2)
_RESULT = "config.toml"


def run(arguments: Namespace) -> None:
    (_aspects if arguments.action == "aspects" else _preference)(arguments)


def _aspects(arguments: Namespace) -> None:
    settings = Settings.build(merge_config(arguments))
    arguments.examples = None
    request = fit_request(arguments, _as_teacher(settings))
    known = [category.name for category in request.categories]
    gold = read_labelled(arguments.gold, known) if arguments.gold else []
    gold = gold[:: len(gold) // (_MOST_GOLD + 1) + 1]
    corpus = open_segments(arguments)
    folder = open_folder(
        arguments, "tune", corpus, request.identity() | {"preset": settings.preset, "gold": digest(gold)}
    )
    if already_done(folder, _RESULT):
        return
    request.check_models()
    with running(arguments, corpus, folder) as (address, progress):
        with ray_session(address, progress):
            from pcct_ray.engine import job
            from pcct_ray.engine.pools import as_dataset
            from pcct_ray.engine.tune import search_aspects

            models = request.model_folders()
            segments = job.read_segments(corpus, models, folder, progress, split=not arguments.no_split, heavy=False)
            trials = search_aspects(
                as_dataset(segments, ["text"]), job.settle(request, folder), gold, folder.work, progress
            )
        best = max(trials, key=lambda trial: trial["gold" if gold else "agreement"])
        _save(folder, progress, trials, settings, {name: best[name] for name in _SEARCHED})
    scores = [name for name in ("agreement", "gold") if name in best]
    rows = [
        [label, *(str(trial[name]) for name in _SEARCHED), *(f"{trial[name]:.1f}" for name in scores)]
        for label, trial in (("before", trials[0]), ("best", best))
    ]
    print_table(["", "N", "M", "K", "template", *scores], rows)
    print(f"\nUse them with --config {folder.location / _RESULT}")


def _preference(arguments: Namespace) -> None:
    settings = PreferenceSettings.build({"preset": "paper"} | merge_config(arguments))
    if settings.preset != "paper":
        raise PcctError("Only the paper's network has layers to search. Leave out the preset.")
    if not all(depth.isdecimal() for depth in names(arguments.depths)):
        raise PcctError(f"--depths cannot be {arguments.depths}. Give numbers of layers, such as 6,12,20.")
    depths = sorted({replace(settings, layers=int(depth)).layers for depth in names(arguments.depths)} or _DEPTHS)
    corpus, manifest, folder = open_training(arguments, "tune preference", settings, depths=depths)
    if already_done(folder, _RESULT):
        return
    data = read_training_set(corpus, manifest)
    check_models(settings)
    with running(arguments, corpus, folder) as (address, progress):
        warn_if_unnamed(data.unnamed, len(data.pairs), progress)
        folder.note(progress, pairs=len(data.pairs))
        with ray_session(address, progress):
            from pcct_ray.engine import preference
            from pcct_ray.engine.tune_preference import search_layers

            preference.check_reach(manifest, folder)
            graphs = preference.parse(data.pairs, data.labels, manifest, folder.work, progress)
            trials = search_layers(graphs, manifest, depths, folder.work, progress)
        best = max(trials, key=lambda trial: (trial["epoch"], trial["macro_f1"]))
        # The search may have been shortened with these, which says nothing of how the model should be trained.
        full = replace(settings, sample=None, steps=None, epochs=settings.PAPER["epochs"])
        _save(folder, progress, trials, full, {"layers": best["layers"]})
    rows = [[str(trial[name]) for name in ("layers", "epoch", "macro_f1")] for trial in trials]
    print_table(["layers", "epochs", "macro-F1"], rows)
    print(f"\n{best['layers']} layers did best. Use them with --config {folder.location / _RESULT}")


def _as_teacher(settings: Settings) -> Settings:
    """The search always consults the teacher. Under the paper's preset, the encoder is what fills the mask."""
    return (
        replace(settings, preset="default", prompt_model=settings.encoder) if settings.preset == "paper" else settings
    )


def _save(
    folder: RunFolder, progress: Progress, trials: list[dict[str, Any]], settings: TrainingConfig, best: dict[str, Any]
) -> None:
    """Every trial, and as TOML the best one with the other settings that the search was given."""
    defaults = asdict(settings.build({"preset": settings.preset})) | {"preset": "default"}
    chosen = {name: value for name, value in asdict(settings).items() if value != defaults[name]} | best
    lines = [f"{name} = {json.dumps(value, ensure_ascii=False)}\n" for name, value in chosen.items()]
    (folder.location / "trials.json").write_json(trials)
    (folder.location / _RESULT).write_text("".join(lines))
    folder.note(progress, trials=len(trials))
