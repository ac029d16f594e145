"""`pcct review`: serve the page, or apply the answers and say what changed."""

from contextlib import closing

from pcct_ray.cli.console import ConsoleProgress, print_table
from pcct_ray.cli.summary import print_report
from pcct_ray.pipelines.categories.apply import apply, open_to_review
from pcct_ray.pipelines.config import ReviewConfig
from pcct_ray.runs.finished import FinishedRun


def review(config: ReviewConfig) -> None:
    if config.apply:
        _print_changes(apply(config, ConsoleProgress()))
        return
    open_to_review(config)  # A mistake is reported before the slow imports.
    from pcct_ray.pipelines.categories.review import FolderReview
    from pcct_ray.report.review.server import serve

    with closing(FolderReview(config, ConsoleProgress())) as folder_review:
        serve(folder_review, config.port, _announce)


def _announce(address: str) -> None:
    print(f"Open {address}\nEach answer is saved as you give it. Press Ctrl-C to stop.", flush=True)


def _print_changes(run: FinishedRun) -> None:
    changes = run.record.review
    if run.reused or changes is None:
        print("The model has nothing new to learn, so no label changed.\n")
    else:
        print(f"\nThe model learned {changes.answers:,} answers, and {changes.changed:,} records got other labels.\n")
        rows = []
        for name in sorted(changes.gained, key=lambda name: -changes.gained[name] - changes.lost[name]):
            rows.append([name, f"{changes.gained[name]:,}", f"{changes.lost[name]:,}"])
        print_table(["category", "records gained", "records lost"], rows)
        print()
    print_report(run)
