"""What every job does before and around its own work."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from pcct_ray.corpus.files.sources import hash_sources
from pcct_ray.corpus.records import Corpus, open_corpus
from pcct_ray.corpus.text.masking import masker
from pcct_ray.engine.session import check_cluster, ray_session
from pcct_ray.errors import PcctError
from pcct_ray.models.teacher_config import KEY_VARIABLE, TeacherConfig
from pcct_ray.pipelines.config import InputConfig, JobConfig
from pcct_ray.runs.folder import RunFolder, submitted_runtime_env
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location

if TYPE_CHECKING:
    from pcct_ray.models.endpoint.endpoint import Endpoint

_REPLIES = "replies"


def open_input(config: InputConfig, keep: Sequence[str] | None = None, besides: Sequence[str] = ()) -> Corpus:
    """Look at the top of every input file. `keep` stands in for the configuration's own. `besides` are no text."""
    output = Location.parse(config.output) if isinstance(config, JobConfig) else None
    keep = config.keep if keep is None else keep
    return open_corpus(config.inputs, config.text_column, keep, output, besides, options=config.read_options)


def open_folder(
    config: JobConfig,
    command: str,
    corpus: Corpus,
    identity: Mapping[str, Any],
    *,
    writes: Sequence[str],
    models: Sequence[Location],
) -> RunFolder:
    """Check the output folder, and change nothing.

    Args:
        config: The job's configuration.
        command: The job's name in run.json.
        corpus: What it reads.
        identity: All else that decides its result.
        writes: The names of the results that it will put into the folder.
        models: The model folders that it reads.
    """
    sources = [table.source for table in corpus.tables]
    reading = {
        "command": command,
        "text_columns": corpus.text_columns,
        **asdict(config.read_options),
        "keep": corpus.kept.names,
        "no_split": config.no_split,
    }
    reads = [*(source.location for source in sources), *models]
    return RunFolder(
        config.output,
        {**reading, **identity},
        hash_sources(sources),
        overwrite=config.overwrite,
        writes=writes,
        reads=reads,
    )


def open_endpoint(
    settings: TeacherConfig, progress: Progress, folder: RunFolder | None = None, *, no_mask: bool = False
) -> "Endpoint | None":
    """Return the teacher's server, if it has one, and check it unless the job in this folder already has."""
    if not settings.teacher_url:
        return None
    try:
        from pcct_ray.models.endpoint.endpoint import Endpoint
    except ImportError:
        raise PcctError("--teacher-url needs the openai client. Install it with: pip install '.[openai]'") from None
    if KEY_VARIABLE in submitted_runtime_env().get("env_vars", {}):
        progress.warn(f"Ray records a job's env_vars. Set {KEY_VARIABLE} on the head node before ray start instead.")
    endpoint = Endpoint(settings, progress, masker(no_mask))
    if not (folder and (folder.work / _REPLIES).exists() and folder.has("records")):
        endpoint.check()
    return endpoint


@contextmanager
def running(
    config: JobConfig, folder: RunFolder, progress: Progress, endpoint: "Endpoint | None" = None
) -> Iterator[None]:
    """Hold the folder and a Ray session. If the block ends well, move the results into place."""
    check_cluster(config.address)
    with folder.claimed(progress), progress.watching(folder.log):
        if endpoint:
            endpoint.ledger.keep_in(folder.work / _REPLIES)
        with ray_session(config.address, progress, config.gpus, config.gpu_wait):
            yield
        folder.note(progress)
        folder.finish()


def for_workers(corpus: Corpus, config: JobConfig, folder: RunFolder) -> Corpus:
    """Return the corpus in a place where the workers can read it."""
    if not config.copy_inputs:
        return corpus
    tables = []
    for table in corpus.tables:
        copy = folder.work / "input" / table.source.name
        table.source.location.copy_file(copy)
        tables.append(replace(table, source=replace(table.source, location=copy)))
    return replace(corpus, tables=tables)
