"""The stage that finds the gravest complaints, such as those that tell of an injury or a threat."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from pcct_ray import engine
from pcct_ray.analysis.counted import counted_records
from pcct_ray.analysis.findings.grave_complaints import SEVERITY_FILE, SEVERITY_SCHEMA, distinct_complaints
from pcct_ray.analysis.options import FindingsOptions
from pcct_ray.aspects.settings import Settings
from pcct_ray.pipelines.job import Job
from pcct_ray.runs.parts import write_part
from pcct_ray.runs.record import SeverityRecord

_MAX_EMBEDDED = 100_000
_MAX_RATED = 100
_EMBEDDED_PER_PART = 1024
_RATED_PER_PART = 16


def rate_severity(job: Job, settings: Settings, options: FindingsOptions) -> None:
    """Store the severity of the job's complaints that are likeliest to be grave, for the findings to show."""
    with job.progress.stage("severity", "Rating the gravest complaints"):
        with counted_records(job.folder.staged_result(), replace(options, drop_duplicates=None)) as records:
            complaints = distinct_complaints(records, _MAX_EMBEDDED)
        rated = SEVERITY_SCHEMA.empty_table()
        if len(complaints):
            rated = _rate_likeliest(job, complaints, settings)
        write_part(job.work / SEVERITY_FILE, rated)
    job.record.severity = SeverityRecord(nli_model=settings.nli_model)
    job.folder.save()


def _rate_likeliest(job: Job, complaints: pa.Table, settings: Settings) -> pa.Table:
    from pcct_ray.aspects.severity import IncidentSimilarity, SeverityRater, shortlist  # These import torch.

    load_embedder = partial(IncidentSimilarity, settings)
    texts = complaints.select(["text"])
    embedded = engine.map_table(texts, job.work / "incidents", load_embedder, _EMBEDDED_PER_PART, engine.LIGHT_GIB)
    candidates = complaints.take(shortlist(np.stack(embedded["similarity"].to_numpy()), _MAX_RATED))

    load_rater = partial(SeverityRater, settings)
    ratings = engine.map_table(candidates.select(["text"]), job.work / "harms", load_rater, _RATED_PER_PART)
    for name in ratings.column_names:
        candidates = candidates.append_column(name, ratings[name])
    return candidates.select(SEVERITY_SCHEMA.names).cast(SEVERITY_SCHEMA)
