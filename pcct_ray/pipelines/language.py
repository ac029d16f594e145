"""Settling a job's language, and with it its models and its rules for sentences."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from pcct_ray.aspects import multilingual
from pcct_ray.aspects.manifest import Manifest
from pcct_ray.aspects.settings import Settings
from pcct_ray.corpus.labels.categories import Category
from pcct_ray.corpus.records import Corpus
from pcct_ray.corpus.text.languages import ENGLISH, SEVERAL_LANGUAGES, count_languages, is_latin, main_language
from pcct_ray.runs.progress import Progress

RECORDS_SAMPLED = 10_000
_MOST_FILES = 200


def first_texts(corpus: Corpus, count: int = RECORDS_SAMPLED) -> Iterator[str]:
    """Yield the texts of about `count` records, from the top of files that are spread over the input."""
    tables = corpus.tables[:: -(-len(corpus.tables) // _MOST_FILES)]
    for table in tables:
        for record in islice(table.records(), count // len(tables)):
            if record.text and not record.rejection:
                yield record.text


def settle_language(settings: Settings, texts: Iterable[str], categories: Sequence[Category] = ()) -> Settings:
    """Return the settings for the language that the user gave, or else for that of these texts and names."""
    language = settings.language or main_language(count_languages(list(texts)))
    if not settings.language and language == ENGLISH and not all(is_latin(found.name) for found in categories):
        language = SEVERAL_LANGUAGES
    return multilingual.in_language(settings, language)


def announce_language(settings: Settings, progress: Progress, *, learns: bool) -> None:
    """Say which models were chosen for a corpus that is not in English."""
    if settings.language == ENGLISH:
        return
    language = "several languages" if settings.language == SEVERAL_LANGUAGES else f'the language "{settings.language}"'
    if learns and not multilingual.reads_other_languages(settings):
        progress.warn(
            f"The text is in {language}, and {settings.encoder} reads only English. "
            f"Give a multilingual model, such as --encoder {multilingual.STUDENT}."
        )
    elif settings.embedders == multilingual.EMBEDDERS:
        student = f"the student is {settings.encoder}, and " if learns else ""
        progress.tell(
            f"The text is in {language} (--language changes that). "
            f"So {student}the embedders are {' and '.join(settings.embedders)}."
        )


def warn_if_unreadable(language: str | None, model: Manifest, progress: Progress) -> None:
    if language != ENGLISH and not model.multilingual:
        progress.warn(
            "Much of the text does not seem to be English, and this model was not fitted for other languages. "
            "Fit one on this text, without --model."
        )
