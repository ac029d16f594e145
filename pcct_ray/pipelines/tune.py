"""The jobs that search for settings."""

import json
from dataclasses import asdict, replace
from typing import Any

from pcct_ray.aspects.settings import SMALL
from pcct_ray.corpus.labels.labelled import hash_labelled, read_labelled
from pcct_ray.errors import redacted
from pcct_ray.models.training_config import TrainingConfig
from pcct_ray.pipelines.config import LayerSearchConfig, PromptSearchConfig
from pcct_ray.pipelines.job import open_folder, open_input, running
from pcct_ray.pipelines.label import fit_request
from pcct_ray.pipelines.prefer import check_parser_and_encoder, open_training
from pcct_ray.preference.pair_files import read_training_set
from pcct_ray.runs.finished import FinishedRun
from pcct_ray.runs.folder import RunFolder
from pcct_ray.runs.progress import Progress

SETTINGS_FILE, TRIALS_FILE = "config.toml", "trials.json"
SEARCHED = ("vocabulary_size", "match", "top_k", "template")
_MOST_GOLD = 2000
_DEPTHS = range(6, 31, 2)


def search_prompts(config: PromptSearchConfig, progress: Progress) -> FinishedRun:
    """Run `pcct tune aspects`: try each N, M, K and template on one scored sample, then train the best few."""
    settings = config.settings
    # The search always uses the ensemble. Under the paper's preset, the encoder is what fills the mask.
    filler = settings.encoder if settings.preset == "paper" else settings.prompt_model
    ensemble = replace(settings, preset="default", teacher=SMALL, teacher_url=None, prompt_model=filler)
    request = replace(fit_request(config), settings=ensemble)
    names = [category.name for category in request.categories]
    gold = read_labelled(config.gold, names, config.label_columns) if config.gold else []
    gold = gold[:: len(gold) // (_MOST_GOLD + 1) + 1]
    corpus = open_input(config)
    identity = request.identity() | {
        "preset": settings.preset,
        "gold": hash_labelled(gold),
        "finalists": config.finalists,
    }
    models = request.model_folders()
    folder = open_folder(config, "tune", corpus, identity, writes=[SETTINGS_FILE, TRIALS_FILE], models=models)
    if earlier := folder.earlier_result():
        return earlier
    request.check_models(progress)

    with running(config, folder, progress):
        from pcct_ray.engine import job, tune

        segments = job.read_segments(corpus, models, folder, progress, split=not config.no_split, heavy=False)
        texts, settled = job.texts_of(segments), job.settle(request, folder)
        trials, scorer = tune.search_aspects(texts, settled, settings, gold, folder.work, progress)
        ranked = sorted(trials, key=lambda trial: -trial["gold" if gold else "agreement"])
        finalists = ranked[: config.finalists]
        if finalists and settings.preset == "paper":
            settled = job.settle(replace(request, settings=settings), folder)
        for place, trial in enumerate(finalists, 1):
            progress.tell(f"Finalist {place} of {len(finalists)}:")
            finalist = replace(settled, settings=replace(settled.settings, **{name: trial[name] for name in SEARCHED}))
            name = f"trial-{trials.index(trial)}"
            trial["trained"] = tune.train_finalist(texts, finalist, scorer, folder, name, progress)
        best = max(finalists, key=lambda trial: trial["trained"], default=ranked[0])
        found = {name: best[name] for name in SEARCHED}
        # Of the default preset's teachers, only the small one uses these settings.
        found |= {} if settings.preset == "paper" else {"teacher": settings.teacher}
        _save(folder, progress, trials, best, settings, found)
    return folder.result()


def search_layers(config: LayerSearchConfig, progress: Progress) -> FinishedRun:
    """Run `pcct tune preference`: parse the pairs once, and train MultiSentPref at each depth."""
    depths = sorted(set(config.depths) or _DEPTHS)
    corpus, manifest, folder = open_training(config, "tune preference", [SETTINGS_FILE, TRIALS_FILE], depths=depths)
    if earlier := folder.earlier_result():
        return earlier
    data = read_training_set(corpus, manifest)
    check_parser_and_encoder(config.settings, progress)

    with running(config, folder, progress):
        from pcct_ray.engine import preference, tune_preference

        preference.warn_about_input(corpus, data.unnamed, len(data.pairs), progress)
        folder.note(progress, pairs=len(data.pairs))
        preference.check_workers_see_files(manifest, folder)
        graphs = preference.parse(data.pairs, data.labels, manifest, folder.work, progress)
        trials = tune_preference.search_layers(graphs, manifest, depths, progress)
        best = max(trials, key=lambda trial: trial["macro_f1"])
        # The search may have been shortened with these, which says nothing of how the model should be trained.
        full = replace(config.settings, sample=None, steps=None, epochs=config.settings.PAPER["epochs"])
        _save(folder, progress, trials, best, full, {"layers": best["layers"]})
    return folder.result()


def _save(
    folder: RunFolder,
    progress: Progress,
    trials: list[dict[str, Any]],
    best: dict[str, Any],
    settings: TrainingConfig,
    found: dict[str, Any],
) -> None:
    """Write every trial, and as TOML the settings `found` with the other settings that the search was given."""
    usual = settings.build({"preset": "paper"}) if settings.preset == "paper" else type(settings)()
    defaults = asdict(usual) | {"preset": "default"}
    chosen = {
        name: value for name, value in asdict(settings).items() if value != defaults[name] and name != "teacher_options"
    }
    chosen |= found
    lines = [f"{name} = {json.dumps(value, ensure_ascii=False)}\n" for name, value in chosen.items()]
    without_secrets = [line for line in lines if redacted(line) == line]
    (folder.work / TRIALS_FILE).write_json(trials)
    (folder.work / SETTINGS_FILE).write_text("".join(without_secrets))
    folder.save(best_trial=best)
    folder.note(progress, trials=len(trials))
