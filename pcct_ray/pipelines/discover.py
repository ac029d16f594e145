"""The job that proposes categories for a corpus."""

from dataclasses import replace
from typing import TYPE_CHECKING

from pcct_ray.analysis.themes import THEME_COLUMNS, grouped, theme_rows
from pcct_ray.aspects.request import FitRequest
from pcct_ray.corpus.labels.categories import Category
from pcct_ray.corpus.text.masking import masker
from pcct_ray.errors import PcctError
from pcct_ray.models.hub import check_models
from pcct_ray.pipelines.config import DiscoverConfig
from pcct_ray.pipelines.job import for_workers, open_endpoint, open_folder, open_input, running
from pcct_ray.pipelines.label import given_categories
from pcct_ray.pipelines.language import announce_language, first_texts, settle_language
from pcct_ray.report.categories_file import categories_file
from pcct_ray.report.sheets import Sheet, write_sheet
from pcct_ray.runs.finished import FinishedRun
from pcct_ray.runs.folder import RunFolder
from pcct_ray.runs.progress import Progress

if TYPE_CHECKING:
    from pcct_ray.engine.discovery import Discovery

CATEGORIES_FILE, THEMES_FILE, SAMPLE_FILE = "categories.txt", "themes.csv", "sample.csv"


def discover(config: DiscoverConfig, progress: Progress) -> FinishedRun:
    """Run `pcct discover`: read, cluster and name a sample, and write what it found."""
    given = given_categories(config, fewest=1) or []
    corpus = open_input(config)
    settings = settle_language(config.settings, first_texts(corpus), given)
    request = FitRequest(given, settings)
    models = request.model_folders()
    writes = [CATEGORIES_FILE, THEMES_FILE, SAMPLE_FILE, "rejected"]
    identity = request.identity() | {"count": config.count, "no_mask": config.no_mask}
    folder = open_folder(config, "discover", corpus, identity, writes=writes, models=models)
    if earlier := folder.earlier_result():
        return earlier
    announce_language(settings, progress, learns=False)
    check_models(request.embedders_and_teacher, progress)
    request = replace(request, endpoint=open_endpoint(settings, progress, folder, no_mask=config.no_mask))

    with running(config, folder, progress, request.endpoint):
        from pcct_ray.engine import discovery, job

        corpus = for_workers(corpus, config, folder)
        segments = job.read_segments(corpus, models, folder, progress, split=not config.no_split, heavy=False)
        texts = job.masked(job.texts_of(segments), "text", masker(config.no_mask))
        try:
            found = discovery.discover(texts, config.count, request.for_workers({}), folder, progress)
            _check_enough(found, given)
        except PcctError:
            folder.start_afresh_next_time()  # The remedy is other input, which makes it another job.
            raise
        _write(found, given, folder, progress)
    return folder.result()


def _check_enough(found: "Discovery", given: list[Category]) -> None:
    if not given and not found.proposals:
        raise PcctError(
            f"No topic stands out in the {len(found.texts):,} texts of the sample. "
            "Check --text-column, give more texts, or name the categories yourself with pcct label --categories."
        )


def _write(found: "Discovery", given: list[Category], folder: RunFolder, progress: Progress) -> None:
    proposals, assigned = [], dict[int, str]()
    for proposal in found.proposals:
        described = {name: proposal[name] for name in ("category", "description", "examples")}
        proposals.append(described | {"share": round(len(proposal["rows"]) / len(found.texts), 4)})
        assigned |= dict.fromkeys(proposal["rows"], proposal["category"])
    if len(given) + len(proposals) < 2:
        progress.warn(f"pcct label needs at least two categories. Add another to {CATEGORIES_FILE}.")
    (folder.work / CATEGORIES_FILE).write_text(categories_file(given, proposals))

    weight = max(1, folder.record["counts"]["segments"] / len(found.texts))
    members = [member | {"weight": weight} for member in found.themes.to_pylist()]
    themes = grouped(members, [proposal["category"] for proposal in found.proposals])
    sample = ({"text": text, "category": assigned.get(row, "")} for row, text in enumerate(found.texts))
    for name, sheet in ((THEMES_FILE, Sheet(theme_rows(themes), THEME_COLUMNS)), (SAMPLE_FILE, Sheet(sample))):
        write_sheet(sheet, folder.work / name, "csv", overwrite=True, mark=False)
    folder.save(proposals=proposals)
    folder.note(progress, sample=len(found.texts))
