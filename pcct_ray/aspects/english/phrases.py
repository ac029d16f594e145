"""Model-written phrases that texts are compared with. The multilingual models compare them across languages."""

from typing import NamedTuple

BARE_OPINIONS = (
    *("I love it", "Love it!", "It is great", "Works great", "Very good", "Excellent", "Highly recommend", "Perfect"),
    *("Very happy with it", "It's amazing", "Thank you", "I like it a lot", "Would buy it again", "Five stars"),
    *("Best ever", "So far so good", "No complaints", "Will be back", "Very satisfied", "Everything was excellent"),
    *("Great product", "Great experience", "We all enjoy it", "Glad I chose it", "It met my expectations"),
    *("It is terrible", "I hate it", "Very disappointed", "Awful", "Do not recommend", "Never again", "Not good"),
    *("It's okay", "Could be better", "Worst ever", "Bad experience", "Not impressed", "Nothing"),
)
"""Each gives a verdict, and no reason."""

STRONG_VERDICTS = (
    *("It is a scam", "They are thieves", "Garbage", "Totally useless", "It sucks", "Ridiculous", "A waste of time"),
    *("I wish I could give zero stars", "It deserves a negative rating", "Worst company ever", "Stay away"),
    *("I will never use it again", "Go to another one instead", "Please fix this issue", "This keeps happening"),
    *("Super", "Very nice", "So helpful", "Keep it up", "A must try", "My favourite"),
)
"""These give no reason either, and so they are no theme."""

VERDICTS_ON_A_TOPIC = (
    "great {}",
    "the {} is good",
    "the {} was excellent",
    "terrible {}",
    "the {} is bad",
    "the {} was awful",
)

COMPLAINT_NAMES = ("bad", "wrong", "a problem", "a complaint", "broken", "late", "rude", "dirty")
TOPIC_NAMES = ("good", "right", "a feature", "a topic", "working", "time", "manner", "condition")

# Model-written sentences, each with what it is about. None is about the next one's topic.
NLI_PROBES = (
    ("The parcel took three weeks to get here.", "delivery"),
    ("I can barely hear anything through the left speaker.", "sound"),
    ("It costs twice as much as the others.", "price"),
    ("The nurse explained everything and was very kind.", "the staff"),
    ("There was dust under the bed and hair in the sink.", "cleanliness"),
    ("It is dead after two hours away from the charger.", "the battery"),
    ("These run small, so order the next one up.", "size"),
    ("I cannot sign in since I reset my password.", "the account"),
    ("We circled the block for ages to find a space.", "parking"),
    ("The plot drags, and the ending makes no sense.", "the story"),
    ("The noodles were fresh and full of flavour.", "the food"),
    ("It kept dropping off the network.", "the connection"),
)

GRAVE_INCIDENTS = (
    "I was injured and had to go to hospital.",
    "It made me sick, and I was vomiting all night.",
    "She collapsed and was unconscious.",
    "There was an accident, and we could have died.",
    "It caught fire and started to smoke.",
    "He attacked me and hit me.",
    "He threatened me and shouted abuse.",
    "I was sexually harassed.",
    "They were racist to me.",
    "He was drunk.",
    "I had to call the police.",
    "They stole my money.",
    "Somebody got into my account and took everything.",
    "I found something dangerous in it.",
)
"""The complaints nearest to these are rated for their severity."""

COMPLAINS = "The writer complains."


class Harm(NamedTuple):
    name: str
    hypothesis: str
    weight: float
    """Its severity where it surely happened."""


HARMS = (
    Harm("injury or illness", "Someone was injured or became ill.", 1.0),
    Harm("threat or abuse", "Someone was attacked, threatened or harassed.", 0.9),
    Harm("accident or fire", "There was an accident or a fire.", 0.9),
    Harm("theft", "Someone was robbed.", 0.4),
)


def name_forms(subject: str) -> list[str]:
    """Return the ways to say a category's name, for which {} stands."""
    owner = f"the {subject}'s" if subject else "the"
    return [f"{subject} {{}}".strip(), f"{owner} {{}} is good.", f"{owner} {{}} is bad.", "{}"]


def opinion_hypotheses(name: str | None) -> tuple[str, str, str]:
    """Return that a category is bad, that it is complained of, and that it is good. With no name, the whole is meant.

    A model seldom finds that "the refund is bad" in a story of one that never came, but it finds the complaint.
    """
    if name is None:
        return "It is bad.", COMPLAINS, "It is good."
    return f"The {name} is bad.", f"The writer complains about {name}.", f"The {name} is good."
