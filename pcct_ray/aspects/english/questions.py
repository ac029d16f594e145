"""The questions that an instruction-tuned teacher is asked. They are English, and name no domain."""

from collections.abc import Sequence

from pcct_ray.corpus.labels.categories import Category
from pcct_ray.models.instruction import Question


def choice(text: str, categories: Sequence[Category], subject: str) -> Question:
    """Ask which of these categories a text is about. Pass them in learning order, since order sways the model."""
    if subject:
        question = f'{subject.capitalize()} review: "{text}"\nWhich aspect of the {subject} is this sentence about?'
    else:
        question = f"{text}\nWhich topic is this comment about?"
    options = "".join(f"\n- {_described(category)}" for category in categories)
    phrases = tuple(category.phrase for category in categories)
    return Question(f"{question}\nOPTIONS:{options}", phrases, by_beginning=True)


def _described(category: Category) -> str:
    return f"{category.phrase} ({category.description.rstrip('.')})" if category.description else category.phrase
