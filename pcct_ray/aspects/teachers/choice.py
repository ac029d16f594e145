"""Which teacher the settings ask for."""

from collections.abc import Sequence

from pcct_ray.aspects.settings import SMALL, Settings
from pcct_ray.aspects.teachers.ensemble import EnsembleTeacher
from pcct_ray.aspects.teachers.instructed import InstructedTeacher
from pcct_ray.aspects.teachers.interface import Teacher
from pcct_ray.corpus.categories import Category, in_learning_order


def teacher_for(categories: Sequence[Category], settings: Settings) -> Teacher:
    kind = EnsembleTeacher if settings.teacher == SMALL else InstructedTeacher
    return kind(in_learning_order(categories), settings)
