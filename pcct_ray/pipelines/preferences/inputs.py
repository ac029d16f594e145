"""What the jobs of preferences share: opening their input, and what decides their result."""

from __future__ import annotations

import hashlib
import json
from dataclasses import replace
from typing import Any

import pyarrow as pa

from pcct_ray.corpus.cells import find_column
from pcct_ray.corpus.records import Corpus
from pcct_ray.errors import PcctError, quoted
from pcct_ray.models.folders import pretrained_fingerprints
from pcct_ray.pipelines.config import PreferenceConfig
from pcct_ray.pipelines.job import open_input
from pcct_ray.preference.entities.name_lists import read_synonyms
from pcct_ray.preference.settings import TEACHER_SETTINGS, PreferenceManifest
from pcct_ray.runs.progress import Progress


def open_pair_files(config: PreferenceConfig, *, labelled: bool) -> Corpus:
    """Open input with the columns `a`, `b` and, if it is `labelled`, `label`. They are kept as text, and come first."""
    needed = ["a", "b"]
    remedy = "it needs text, a and b, or else give --entities."
    if labelled:
        needed.append("label")
        remedy = "it needs text, a, b and label."
    keep = [] if labelled else config.keep
    corpus = open_input(config, keep, not_text=needed)
    for table in corpus.tables:
        for name in needed:
            if find_column(name, table.columns) is None:
                columns = quoted(table.columns)
                raise PcctError(
                    f"{table.source.name} has no column {quoted([name])}. Its columns are {columns}; {remedy}"
                )
    fields = [pa.field(name, pa.string()) for name in needed]
    fields += [field for field in corpus.kept if field.name not in needed]
    return replace(corpus, kept=pa.schema(fields))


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
