"""The real default models learn to label plain sentences. The first run downloads them, which is about 4.5 GB."""

import os

from conftest import HUB_ENVIRONMENT, REVIEWS
from processes import BIN, started

import pcct_ray

# Model-written, and not in the corpus.
SENTENCES = [
    ("The lasagne was delicious.", "food", "positive"),
    ("The bread was stale and the soup had no taste.", "food", "negative"),
    ("My burger was burnt and dry.", "food", "negative"),
    ("Our waitress was friendly and attentive.", "service", "positive"),
    ("The waiter was rude to us.", "service", "negative"),
    ("The staff ignored us all evening.", "service", "negative"),
    ("The prices are very reasonable.", "price", "positive"),
    ("It is excellent value for the money.", "price", "positive"),
    ("This place is much too expensive.", "price", "negative"),
    ("The atmosphere is cosy and relaxing.", "ambience", "positive"),
    ("The decor is beautiful.", "ambience", "positive"),
    ("The room was noisy and gloomy.", "ambience", "negative"),
]
# The teacher's arithmetic differs between kinds of CPU, and so the student does.
MAX_MISTAKES = 2
# Most of this is for the downloads.
MAX_SECONDS = 1800


def test_the_default_models_learn_to_label_plain_sentences(tmp_path):
    command = [BIN / "pcct", "fit", REVIEWS, "--categories", "food,service,price,ambience", "--output", tmp_path]
    # The teacher reads the whole of so small a sample, in one round, and so loads its models once.
    budgets = ["--sample", 40, "--steps", 80]
    with started(*command, *budgets, env=os.environ | HUB_ENVIRONMENT) as job:
        output, _ = job.communicate(timeout=MAX_SECONDS)
    assert job.returncode == 0, output

    model = pcct_ray.load(tmp_path)
    mistakes = []
    for text, category, sentiment in SENTENCES:
        [row] = model.predict([text])
        if row["categories"] != [category] or row["sentiments"] != [sentiment]:
            mistakes.append((text, row["categories"], row["sentiments"]))
    assert len(mistakes) <= MAX_MISTAKES, mistakes
