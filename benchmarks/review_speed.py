"""Time the review page's queues on a copy of a finished job's folder, and with --apply, the applying of the answers.

The simulated reviewer accepts every label. A wait is from one answer to the next text.
"""

import argparse
import shutil
import statistics
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from benchmarks import harness
from pcct_ray.corpus.labels.answers import Queue
from pcct_ray.pipelines.categories.review import FolderReview
from pcct_ray.pipelines.config import ReviewConfig
from pcct_ray.runs.progress import Progress

_ANSWERS = 200


def waits(review: FolderReview, queue: Queue) -> list[float]:
    seconds: list[float] = []
    card = review.next_card(queue)
    while card and len(seconds) < _ANSWERS:
        applied = [suggestion for suggestion in card.suggestions if suggestion.applies]
        labels: dict[str, Any] = {suggestion.category: suggestion.sentiment for suggestion in applied}
        start = time.monotonic()
        review.answer(queue, card.key, labels)
        card = review.next_card(queue)
        review.state()
        seconds.append(time.monotonic() - start)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="what pcct label wrote")
    parser.add_argument("work", type=Path, help="a folder for the copy")
    parser.add_argument("--apply", action="store_true")
    arguments = parser.parse_args()
    copy = arguments.work / "reviewed"
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(arguments.folder, copy)

    start = time.monotonic()
    with closing(FolderReview(ReviewConfig.from_flags({"folder": copy}), Progress())) as review:
        print(f"Opening takes {time.monotonic() - start:.0f} s.")
        for queue in ("teach", "check"):
            seconds = waits(review, queue)
            median = statistics.median(seconds)
            print(f"In {queue}, the median wait is {median:.2f} s, and the longest {max(seconds):.2f} s.")
    if arguments.apply:
        start = time.monotonic()
        harness.pcct("review", copy, "--apply")
        print(f"Applying takes {time.monotonic() - start:.0f} s: {harness.seconds(copy)}")


if __name__ == "__main__":
    main()
