"""Train and score each preference model, and print the table. `search` runs the layer search on College."""

import json
from dataclasses import dataclass
from pathlib import Path

from benchmarks import harness

PAPER = ("--preset", "paper", "--parser", "spacy")


@dataclass(frozen=True)
class Run:
    title: str
    fold: str | None
    """College's column whose fold 0 is the test set, or None for CompSent-19."""
    trained: bool = True
    paper: bool = False
    flags: tuple[str, ...] = ()


RUNS = {
    "paper": Run("paper preset with spaCy, College, random_fold 0", "random_fold", paper=True),
    "paper-unseen": Run("paper preset with spaCy, College, fold 0", "fold", paper=True),
    "college": Run("default, College, fold 0", "fold"),
    "college-random": Run("default, College, random_fold 0", "random_fold"),
    "compsent": Run("default, CompSent-19", None),
    "taught": Run("no labels, CompSent-19", None, trained=False),
    "taught-college": Run("no labels, College, fold 0", "fold", trained=False),
    "untrained": Run("no labels, --teacher small, CompSent-19", None, trained=False, flags=("--teacher", "small")),
}


def files(data: Path, work: Path, fold: str | None) -> tuple[Path, Path, list[str | Path]]:
    """Return the training file, the test file, and the flags that they need."""
    if fold is None:
        return data / "preference/compsent/train.jsonl", data / "preference/compsent/test.jsonl", []
    training_lines = []
    test_lines = []
    with (data / "preference/college/all.jsonl").open(encoding="utf-8") as lines:
        for line in lines:
            if json.loads(line)[fold] == 0:
                test_lines.append(line)
            else:
                training_lines.append(line)
    train = work / f"{fold}-train.jsonl"
    test = work / f"{fold}-test.jsonl"
    train.write_text("".join(training_lines), encoding="utf-8")
    test.write_text("".join(test_lines), encoding="utf-8")
    return train, test, ["--synonyms", data / "preference/college/synonyms.json"]


def measure(name: str, data: Path, work: Path) -> str:
    run = RUNS[name]
    fit = work / name / "fit"
    output = work / name / "test"
    train, test, flags = files(data, work, run.fold)
    if run.trained:
        method = [*PAPER, "--cache", str(work / "graphs")] if run.paper else []
        harness.pcct("prefer", "train", train, "--output", fit, *flags, *method)
        flags = ["--model", fit / "model"]
    harness.pcct("prefer", "predict", test, "--output", output, *flags, *run.flags, "--cache", work / "cache")
    scores = harness.score(data, "prefer", test, output)
    fitting = f"{sum(harness.seconds(fit).values()):.0f}" if run.trained else "-"
    return f"| {run.title} | {scores['accuracy']} | {scores['macro_f1']} | {fitting} |"


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--runs", nargs="+", choices=[*RUNS, "search"], default=[*RUNS, "search"])
    arguments = parser.parse_args()
    data = arguments.data.resolve()
    work = arguments.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    print("| model and test set | accuracy | macro-F1 | seconds to fit |\n|---|---|---|---|")
    for name in arguments.runs:
        if name == "search":
            train, _, flags = files(data, work, "random_fold")
            flags += ["--cache", work / "graphs"]
            harness.pcct("tune", "preference", train, "--output", work / "search", *PAPER, *flags)
        else:
            print(measure(name, data, work), flush=True)


if __name__ == "__main__":
    main()
