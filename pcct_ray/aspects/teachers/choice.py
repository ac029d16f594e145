"""Which teacher the settings ask for."""

from pcct_ray.aspects.request import FitRequest
from pcct_ray.aspects.settings import SMALL
from pcct_ray.aspects.teachers.ensemble import EnsembleTeacher
from pcct_ray.aspects.teachers.instructed import InstructedTeacher
from pcct_ray.aspects.teachers.interface import Teacher
from pcct_ray.aspects.teachers.served import ServedTeacher
from pcct_ray.corpus.categories import in_learning_order


def teacher_for(request: FitRequest) -> Teacher:
    categories, settings = in_learning_order(request.categories), request.settings
    if request.endpoint:
        return ServedTeacher(categories, settings, request.endpoint)
    kind = EnsembleTeacher if settings.teacher == SMALL else InstructedTeacher
    return kind(categories, settings)
