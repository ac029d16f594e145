"""What the jobs of preferences share: opening their input, and what decides their result."""

from __future__ import annotations

import hashlib
import json
from typing import Any

from pcct_ray.corpus.records import Corpus
from pcct_ray.models.folders import pretrained_fingerprints
from pcct_ray.pipelines.config import PreferenceConfig
from pcct_ray.preference.entities import read_synonyms
from pcct_ray.preference.manifest import PreferenceManifest
from pcct_ray.preference.pair_files import open_pairs
from pcct_ray.preference.settings import TEACHER_SETTINGS
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location


def open_pair_files(config: PreferenceConfig, *, labelled: bool) -> Corpus:
    """Open input that has the columns `a` and `b`, and if it is `labelled`, also `label`."""
    keep = [] if labelled else config.keep
    output = Location.parse(config.output)
    return open_pairs(config.inputs, config.text_column, keep, output, config.read_options, labelled=labelled)


def given_synonyms(config: PreferenceConfig) -> dict[str, list[str]]:
    if not config.synonyms:
        return {}
    return read_synonyms(config.synonyms, "synonyms file")


def model_identity(manifest: PreferenceManifest, pretrained: list[str], *, has_teacher: bool) -> dict[str, Any]:
    """Return all that decides a model's answers, given the `pretrained` models that the job loads."""
    identity = manifest.settings.identity()
    if not has_teacher:
        for name in TEACHER_SETTINGS:
            identity.pop(name, None)
    identity["synonyms"] = hashlib.sha256(json.dumps(manifest.synonyms).encode()).hexdigest()
    identity["model_folders"] = pretrained_fingerprints(pretrained)
    return identity


def warn_if_many_unnamed(unnamed: int, pairs: int, progress: Progress) -> None:
    if unnamed > pairs / 4:
        progress.warn(
            f"{unnamed:,} of {pairs:,} texts name neither of their entities, so no preference can be found in them. "
            "If writers use other names, give those with --synonyms."
        )
