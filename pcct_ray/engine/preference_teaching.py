"""Preferences from a teacher behind a server: it reads a bounded sample, and the cross-encoder learns from that."""

import json
from functools import partial
from typing import TYPE_CHECKING

from pcct_ray.engine.pools import as_dataset
from pcct_ray.engine.sampling import draw_sample
from pcct_ray.engine.train_loop import train
from pcct_ray.preference import cross_encoder, served
from pcct_ray.preference.manifest import PreferenceManifest
from pcct_ray.preference.pairs import NONE, Pair
from pcct_ray.runs.folder import RunFolder
from pcct_ray.runs.parts import Parts
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location

if TYPE_CHECKING:
    from pcct_ray.models.endpoint.endpoint import Endpoint

_FEWEST_PREFERENCES = 20


def teach(
    pairs: Parts, manifest: PreferenceManifest, endpoint: "Endpoint", folder: RunFolder, progress: Progress
) -> tuple[dict[Pair, int], Location | None]:
    """Return the teacher's labels, and a model for the other pairs if the budget does not pay for them all."""
    settings = manifest.settings
    with progress.stage("teach", "The teacher reads a sample of the pairs"), endpoint.accounted(folder):
        texts = as_dataset(pairs, Pair._fields).map_batches(
            served.as_sample_texts, batch_format="pyarrow", batch_size=None
        )
        drawn = draw_sample(texts, endpoint.affordable + 1, settings.seed)["text"].to_pylist()
        sample = [Pair(*json.loads(text)) for text in drawn[: endpoint.affordable]]
        prompts = [served.prompt_for(pair, manifest.synonyms) for pair in sample]
        endpoint.announce(prompts, len(prompts))
        replies = zip(sample, endpoint.ask(prompts), strict=True)
        answers = {pair: served.label_of(answer) for pair, answer in replies if answer}
    if len(drawn) == len(sample):
        return answers, None

    taught = cross_encoder.examples(list(answers), list(answers.values()), manifest)
    labels = [label for _, label in taught]
    if len(labels) - labels.count(NONE) < _FEWEST_PREFERENCES:
        progress.warn(
            "The teacher found too few preferences to learn from, so the NLI model judges the other pairs untrained. "
            "Raise --teacher-budget."
        )
        return answers, None
    schedule = settings.schedule_for(cross_encoder.epoch_size(labels))
    with progress.stage("train", f"Training on the teacher's {len(taught):,} answers ({schedule.steps:,} steps)"):
        build = partial(cross_encoder.FineTuning, manifest, taught)
        return answers, train(build, schedule, settings.workers, folder.work, "preference")[0]
