"""Model-written English wordings of an opinion. They fit any noun, and name no domain."""

import tomllib
from pathlib import Path

import numpy as np

PLAIN_CONTRASTS = ("{} but {}", "{}, but {}", "{}, {}", "{}. {}")
VARIED_CONTRASTS = (*PLAIN_CONTRASTS, "{} {}", "although {}, {}", "{}, however {}", "{} though {}")
JOINTS = ("{} and {}", "{}, {}")

_FRAMES = ("it was {}", "very {}", "they are {}", "so {}", "{}")
_PLAIN_OPINIONS = {
    "negative": ("bad", "terrible", "awful", "poor", "disappointing", "horrible", "not good", "unacceptable", "lousy"),
    "positive": ("good", "great", "excellent", "wonderful", "perfect", "amazing", "very nice", "fantastic", "superb"),
}
_WORDS = {
    "bad": ("bad", "terrible", "awful", "poor", "disappointing", "horrible", "unacceptable", "lousy", "dreadful"),
    "good": ("good", "great", "excellent", "wonderful", "perfect", "amazing", "nice", "fantastic", "superb", "decent"),
    "better": ("better", "nicer", "more reasonable", "more pleasant", "more reliable", "improved"),
    "disliked": (*"😡😠🤬😞😒😤🤢🤮👎💩😭🙄😩💔", ":(", ":-("),
    "liked": (*"😍😊😀🥰👍👌👏🔥💯🙌😋🤩❤⭐", ":)", ":D"),
}
# Each list has plain wordings, and ones in which a word of the opposite feeling is negated or only wished for.
_WORDINGS = {
    "negative": (
        *("{bad} {term}", "the {term} is {bad}", "the {term} was {bad}", "{term} was really {bad}!"),
        *("the {term} is not {good}", "the {term} wasn't very {good}", "the {term} is far from {good}"),
        *("I can't say that the {term} is {good}", "nothing {good} about the {term}", "the {term} is never {good}"),
        *("if only the {term} were {better}", "wish the {term} was {better}", "the {term} could be {better}"),
        *("the {term} should have been {better}", "the {term} needs to be {better}", "please fix the {term}"),
        *("I expected the {term} to be {good}", "it would be {good} if the {term} was {better}"),
        *("pity about the {term}", "the {term} used to be {good}", "not impressed with the {term}"),
        *("{term} {disliked}", "the {term} {disliked}", "that {term} though {disliked}"),
    ),
    "positive": (
        *("{good} {term}", "the {term} is {good}", "the {term} was {good}", "{term} was really {good}!"),
        *("loved the {term}", "very happy with the {term}", "the {term} is always {good}"),
        *("the {term} is not {bad} at all", "the {term} wasn't {bad}", "the {term} is never {bad}"),
        *("no problems with the {term}", "can't complain about the {term}", "nothing wrong with the {term}"),
        *("the {term} couldn't be {better}", "the {term} did not let us down", "you can't beat the {term}"),
        *("I have never seen {better} {term}", "I was not disappointed by the {term}"),
        *("{term} {liked}", "the {term} {liked}", "that {term} though {liked}"),
    ),
    "neutral": (
        *("I asked about the {term}", "we had the {term}", "I looked at the {term} on Monday"),
        *("the {term} is the same as last year", "the {term} depends on the day", "the {term} is listed online"),
        *("there are two kinds of {term}", "my friend told me about the {term}", "what is the {term} like?"),
    ),
}


def general_opinions(random: np.random.Generator) -> list[tuple[str, str]]:
    """Return sentences from many domains, each with its sentiment."""
    stored = tomllib.loads(Path(__file__).with_name("opinions.toml").read_text(encoding="utf-8"))
    opinions = []
    for sentiment, lines in stored["sentences"].items():
        opinions += [(sentence, sentiment) for sentence in lines.splitlines()]
    for sentiment, words in stored["words"].items():
        opinions += [(random.choice(_FRAMES).format(word), sentiment) for word in words.split()]
    return opinions


def compose_plainly(term: str, sentiment: str, random: np.random.Generator) -> str:
    """Return the term with a plain word of praise or blame."""
    opinion = random.choice(_PLAIN_OPINIONS[sentiment])
    return str(random.choice([f"{opinion} {term}", f"the {term} is {opinion}", f"the {term} was {opinion}"]))


def compose(term: str, sentiment: str, random: np.random.Generator) -> str:
    """Return a sentence in which the writer has this sentiment about the term, in any of the wordings."""
    words = {kind: random.choice(choices) for kind, choices in _WORDS.items()}
    return str(random.choice(_WORDINGS[sentiment])).format(term=term, **words)
