"""Small instances of each training objective."""

from pcct_ray.aspects.distillation import Distillation
from pcct_ray.aspects.lessons import Lessons
from pcct_ray.aspects.manifest import Manifest
from pcct_ray.aspects.masked_lm import MaskedLanguageModelling
from pcct_ray.aspects.paper import ConstrainedClustering
from pcct_ray.categories import parse_categories
from pcct_ray.settings import Settings

TEXTS = [
    "the soup was cold",
    "rude staff",
    "we waited an hour for the bill and nobody came",
    "great food",
    "the room is lovely",
    "our waiter was kind",
    "we will be back",
]
LABELS = [0, 1, -1, 0, -1, -1, 1]


def manifest(network, window=32):
    return Manifest(
        network=network,
        categories=parse_categories("staff,food"),
        keywords={"food": ["soup", "food", "pizza"], "staff": ["waiter", "service"]},
        window=window,
        template=Settings.template,
    )


def clustering(encoder, **settings):
    return ConstrainedClustering(encoder, manifest("prompt"), TEXTS, LABELS, Settings(**{"steps": 5} | settings))


def masked_lm(encoder):
    return MaskedLanguageModelling(TEXTS, Settings(encoder=encoder))


def distillation(encoder):
    lessons = Lessons.certain(TEXTS, [{} if label < 0 else {label: 2 * label} for label in LABELS], 2)
    return Distillation(manifest("student"), lessons, Settings(encoder=encoder, steps=2))
