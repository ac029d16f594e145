"""The few lines that close a command."""

from typing import Any

from pcct_ray.analysis.quotes import shortened
from pcct_ray.aspects.preview import Preview
from pcct_ray.cli.terminal import print_table, printable
from pcct_ray.errors import quoted
from pcct_ray.pipelines.discover import CATEGORIES_FILE, THEMES_FILE
from pcct_ray.pipelines.prefer import RANKING
from pcct_ray.pipelines.tune import SEARCHED, SETTINGS_FILE, TRIALS_FILE
from pcct_ray.report.page import PAGE
from pcct_ray.report.summary_files import SUMMARY
from pcct_ray.runs.finished import FinishedRun

_MOST_ROWS = 25
_ACCURACY = (
    "How right these labels are is not known yet. To measure it, run pcct export {0} --random 300, correct that file,\n"
    "and give it to pcct evaluate {0} --gold."
)


def print_already_done(run: FinishedRun) -> None:
    if run.command.startswith("tune"):
        print(f"Already done. The settings are in {run.folder / SETTINGS_FILE}")
    else:
        print(f"Already done. The result is in {run.folder}")


def print_discovery(run: FinishedRun) -> None:
    _print_counts(run, "segments")
    _print_usage(run)
    for proposal in run.record["proposals"]:
        described = ": ".join(filter(None, [proposal["category"], proposal["description"]]))
        print(f"\n{proposal['share']:>4.0%}  {printable(described)}\n      > {_quote(proposal['examples'][0])}")
    if not run.record["proposals"]:
        print("No topic stands out that the given categories miss.")
    print(f"\nThe themes are in {run.folder / THEMES_FILE}")
    print(f"Edit {run.folder / CATEGORIES_FILE}, and give it to pcct label --categories-file.")


def print_preview(preview: Preview) -> None:
    about = f', as remarks about "{printable(preview.subject)}" (--subject changes that)' if preview.subject else ""
    print(f"\nThe teacher read {preview.texts:,} sentences{about}.\n")
    readings = [*preview.readings, preview.none]
    sentiments = ["positive", "neutral", "negative"]
    rows = [[found.name, str(found.count), *(str(found.sentiments[name]) for name in sentiments)] for found in readings]
    print_table(["category", "sentences", *sentiments], rows)
    print("\nExamples, from the surest to the least sure:")
    for reading in filter(lambda reading: reading.examples, readings):
        print(f"\n{printable(reading.name)}", *(f"  > {_quote(text)}" for text in reading.examples), sep="\n")
    print()
    for confusion in preview.confusions:
        print(printable(f"{quoted(confusion.names)} are confused: {confusion.count} sentences have both, such as:"))
        print(f"  > {_quote(confusion.example)}")
    print("Merge them, or describe how they differ." if preview.confusions else "No two names are often confused.")
    if preview.complaints:
        print(printable(f"Read as complaints, and so never praised: {quoted(preview.complaints)}."))
    if empty := [reading.name for reading in preview.readings if not reading.count]:
        print(
            printable(f"No sentence is about {quoted(empty)}. If you expected some, rename or describe the category.")
        )


def print_fit(run: FinishedRun) -> None:
    _print_counts(run, "segments")
    _print_usage(run)
    print(f"The model is in {run.folder / 'model'}")


def print_labels(run: FinishedRun) -> None:
    _print_counts(run, "segments")
    _print_usage(run)
    counts = run.record["counts"]
    ranked = sorted(counts["categories"].items(), key=lambda item: -item[1]["segments"])
    seen = {key for _, tally in ranked for key in tally}
    sentiments = [name for name in ("positive", "neutral", "negative") if name in seen]
    rows = []
    for name, tally in ranked[:_MOST_ROWS]:
        split = [_share(tally.get(sentiment, 0), tally["segments"]) for sentiment in sentiments]
        rows.append([name, f"{tally['segments']:,}", _share(tally["segments"], counts["segments"]), *split])
    none = counts["no_category"]
    rows.append(["(none)", f"{none:,}", _share(none, counts["segments"]), *[""] * len(sentiments)])
    header = ["category", "segments", "share", *sentiments]
    print()
    print_table(header, rows)
    if len(ranked) > _MOST_ROWS:
        print(f"run.json has the other {len(ranked) - _MOST_ROWS} categories.")
    print()
    _print_findings(run)
    print(_ACCURACY.format(run.folder), end="\n\n")
    print(f"The labels are in {run.folder / 'labels'}")
    _print_places(run)


def print_report(run: FinishedRun) -> None:
    _print_findings(run)
    _print_places(run)


def print_preference_fit(run: FinishedRun) -> None:
    counts = run.record["counts"]
    print(f"\nLearned from {counts['pairs']:,} pairs; {sum(counts['rejected'].values()):,} records were rejected.")
    print(f"The model is in {run.folder / 'model'}")


def print_preferences(run: FinishedRun) -> None:
    _print_counts(run, "pairs")
    _print_usage(run)
    labels = run.record["counts"]["labels"]
    print(f"{labels['a']:,} prefer a, {labels['b']:,} prefer b, and {labels['none']:,} prefer neither.\n")
    for group in run.record.get("leaders", []):
        rows = []
        for place in group:
            strengths = [f"{place[name]:+.2f}" for name in ("strength", "low", "high")]
            rows.append([place["entity"], *strengths, f"{place['comparisons']:,}"])
        print_table(["entity", "strength", "low", "high", "comparisons"], rows)
        print()
    if run.record["settings"]["entities"]:
        print(f"The ranking is {run.folder / RANKING}")
    print(f"The preferences are in {run.folder / 'preferences'}\nThe report is {run.folder / PAGE}")


def print_prompt_search(run: FinishedRun) -> None:
    trials, best = (run.folder / TRIALS_FILE).read_json(), run.record["best_trial"]
    finalists = [("finalist", trial) for trial in trials if "trained" in trial and trial != best]
    scores = [name for name in ("agreement", "gold", "trained") if name in best]
    rows = []
    for title, trial in (("before", trials[0]), *finalists, ("best", best)):
        figures = [f"{trial[name]:.1f}" if name in trial else "" for name in scores]
        rows.append([title, *(str(trial[name]) for name in SEARCHED), *figures])
    print_table(["", "N", "M", "K", "template", *scores], rows)
    print(f"\nUse them with --config {run.folder / SETTINGS_FILE}")


def print_layer_search(run: FinishedRun) -> None:
    trials = (run.folder / TRIALS_FILE).read_json()
    rows = [[str(trial["layers"]), str(trial["epoch"]), str(trial["macro_f1"])] for trial in trials]
    print_table(["layers", "epochs", "macro-F1"], rows)
    print(
        f"\n{run.record['best_trial']['layers']} layers did best. Use them with --config {run.folder / SETTINGS_FILE}"
    )


def print_scores(scores: dict[str, Any]) -> None:
    header = ["gold", "precision", "recall", "f1"]
    rows = [[name, *(str(row[key]) for key in header)] for name, row in scores["categories"].items()]
    print_table(["category", *header], rows)
    print()
    overall = [[name, str(value)] for name, value in scores.items() if name not in ("texts", "categories")]
    print_table([f"{scores['texts']:,} texts", "%"], overall)


def _print_findings(run: FinishedRun) -> None:
    findings = run.record.get("findings")
    if not findings:
        return
    lines = [f"{place}. {printable(sentence)}" for place, sentence in enumerate(findings["sentences"], 1)]
    if findings["copies"]:
        lines.append(f"{findings['copies']:,} of the rows are copies of an earlier record, which was counted once.")
    if findings["replaced"]:
        lines.append(f"{findings['replaced']:,} of the records were replaced by a later one with the same id.")
    if findings["duplicates"]:
        dropped = findings["options"]["drop_duplicates"]
        fate = "They were counted once." if dropped else "Count them once with pcct report --drop-duplicates."
        lines.append(f"{findings['duplicates']:,} of the records are exact duplicates. {fate}")
    if lines:
        print(*lines, "", sep="\n")


def _print_places(run: FinishedRun) -> None:
    if "findings" in run.record:
        print(f"The tables are in {run.folder / SUMMARY}")
    print(f"The report is {run.folder / PAGE}")


def _print_counts(run: FinishedRun, unit: str) -> None:
    counts = run.record["counts"]
    rejected = sum(counts["rejected"].values())
    print(f"\n{counts['records']:,} records gave {counts[unit]:,} {unit}; {rejected:,} records were rejected.")


def _print_usage(run: FinishedRun) -> None:
    if used := run.record["counts"].get("teacher"):
        tokens = used["prompt_tokens"] + used["completion_tokens"]
        print(f"The teacher's server got {used['requests']:,} requests, and counted {tokens:,} tokens.")


def _quote(text: str) -> str:
    return printable(shortened(text, 110))


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.0%}" if whole else "-"
