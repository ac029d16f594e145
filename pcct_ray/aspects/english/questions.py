"""The questions that an instruction-tuned teacher is asked. They are English, and name no domain."""

from collections.abc import Sequence

from pcct_ray.corpus.categories import Category
from pcct_ray.corpus.labelled import SENTIMENTS
from pcct_ray.models.instruction import Question

VERDICTS = (
    *("good", "great", "excellent", "positive", "yes"),
    *("bad", "terrible", "poor", "negative", "no", "not"),
    *("okay", "neutral", "none"),
)
"""How an answer such as "food:" might go on. Their likelihoods show the writer's sentiment about that category."""

_ENTAILS = "Premise: {}\nHypothesis: {}\nDoes the premise entail the hypothesis?"
# "it" begins "it is not possible to tell", and nothing else that the model would say.
_NO_UNSURE_YES = ("no", "it", "yes")


def choice(text: str, categories: Sequence[Category], subject: str, *, chat: bool) -> Question:
    """Which of these is the text about? The caller lists them in learning order, so the user's order has no effect."""
    if subject:
        question = f'{subject.capitalize()} review: "{text}"\nWhich aspect of the {subject} is this sentence about?'
    else:
        question = f"{text}\nWhich topic is this comment about?"
    options = "".join(f"\n- {_described(category)}" for category in categories)
    phrases = tuple(category.phrase for category in categories)
    return Question(f"{question}\nOPTIONS:{options}", phrases, () if chat else VERDICTS)


def about(text: str, category: Category) -> Question:
    """Does the category apply at all? In a choice, the model never picks "something else"."""
    return Question(f"Review: {text}\nIs this review about {_described(category)}? yes or no", ("yes", "no"))


def sentiment(text: str, category: Category | None) -> Question:
    """How does the writer feel about the category, or without one, on the whole? This is for a chat model."""
    target = f"about the {category.phrase}" if category else "on the whole"
    return Question(f"Review: {text}\nWhat is the writer's sentiment {target}? A plain fact is neutral.", SENTIMENTS)


def is_complaint(category: Category, *, chat: bool) -> list[Question]:
    """Is the name itself a complaint? Each wording errs on other names, and its first option means that it is."""
    name = category.phrase
    happy = f'A customer wrote about "{name}". Was the customer happy?'
    plain = Question(f'Is the phrase "{name}" negative, neutral or positive?', SENTIMENTS)
    if chat:
        return [plain]
    return [
        Question(f"{happy}\nOPTIONS:\n- yes\n- it is not possible to tell\n- no", _NO_UNSURE_YES),
        Question(_ENTAILS.format(f'The topic is "{name}".', "Something went wrong."), _NO_UNSURE_YES[::-1]),
        plain,
    ]


def _described(category: Category) -> str:
    return f"{category.phrase} ({category.description.rstrip('.')})" if category.description else category.phrase
