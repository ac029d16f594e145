"""The few lines that close a command."""

import json

from pcct_ray.analysis.quotes import shortened
from pcct_ray.aspects.teachers.preview import Preview
from pcct_ray.cli.console import print_table, printable
from pcct_ray.errors import quoted
from pcct_ray.pipelines.categories.discover import CATEGORIES_FILE, THEMES_FILE
from pcct_ray.pipelines.categories.tune import SEARCHED_SETTINGS
from pcct_ray.pipelines.preferences.predict import RANKING_FILE
from pcct_ray.pipelines.results import Evaluation, Export
from pcct_ray.pipelines.trials import SETTINGS_FILE, TRIALS_FILE
from pcct_ray.report.page import PAGE
from pcct_ray.report.summary_tables import SUMMARY
from pcct_ray.runs.finished import FinishedRun
from pcct_ray.runs.record import Counts, FindingsRecord

_MAX_CATEGORIES_SHOWN = 25
_MAX_QUOTE_LENGTH = 110
_SENTIMENTS = ("positive", "neutral", "negative")


def print_already_done(run: FinishedRun) -> None:
    if SETTINGS_FILE in run.record.entries:
        print(f"Already done. The settings are in {run.folder / SETTINGS_FILE}")
    else:
        print(f"Already done. The result is in {run.folder}")


def print_discovery(run: FinishedRun) -> None:
    _print_counts(run.record.counts)
    for proposal in run.record.proposals:
        title = proposal["category"]
        if proposal["description"]:
            title += f": {proposal['description']}"
        print(f"\n{proposal['share']:>4.0%}  {printable(title)}\n      > {_quote(proposal['examples'][0])}")
    if not run.record.proposals:
        print("No topic stands out that the given categories miss.")
    print(f"\nThe themes are in {run.folder / THEMES_FILE}")
    print(f"Edit {run.folder / CATEGORIES_FILE}, and give it to pcct label --categories-file.")


def print_preview(preview: Preview) -> None:
    about = ""
    if preview.subject:
        about = f', as remarks about "{printable(preview.subject)}" (--subject changes that)'
    print(f"\nThe teacher read {preview.texts:,} sentences{about}.\n")
    categories = [*preview.categories, preview.none]
    rows = []
    for category in categories:
        by_sentiment = [str(category.sentiments[name]) for name in _SENTIMENTS]
        rows.append([category.name, str(category.count), *by_sentiment])
    print_table(["category", "sentences", *_SENTIMENTS], rows)

    print("\nExamples, from the surest to the least sure:")
    for category in categories:
        if category.examples:
            print(f"\n{printable(category.name)}")
        for text in category.examples:
            print(f"  > {_quote(text)}")
    print()
    _print_naming_advice(preview)


def print_fit(run: FinishedRun) -> None:
    _print_counts(run.record.counts)
    print(f"The model is in {run.folder / 'model'}")


def print_labels(run: FinishedRun) -> None:
    _print_counts(run.record.counts)
    print()
    _print_categories(run.record.counts)
    print()
    _print_findings(run.record.findings)
    _print_accuracy(run)
    print(f"The labels are in {run.folder / 'labels'}")
    _print_places(run)


def print_report(run: FinishedRun) -> None:
    _print_findings(run.record.findings)
    if run.record.findings:
        _print_accuracy(run)
    _print_places(run)


def print_preference_fit(run: FinishedRun) -> None:
    counts = run.record.counts
    print(f"\nLearned from {counts.pairs:,} pairs; {counts.total_rejected:,} records were rejected.")
    print(f"The model is in {run.folder / 'model'}")


def print_preferences(run: FinishedRun) -> None:
    _print_counts(run.record.counts)
    labels = run.record.counts.labels or {}
    print(f"{labels['a']:,} prefer a, {labels['b']:,} prefer b, and {labels['none']:,} prefer neither.\n")
    for group in run.record.leaders:
        rows = []
        for place in group:
            strengths = [f"{place[name]:+.2f}" for name in ("strength", "low", "high")]
            rows.append([place["entity"], *strengths, f"{place['comparisons']:,}"])
        print_table(["entity", "strength", "low", "high", "comparisons"], rows)
        print()
    if run.record.settings["entities"]:
        print(f"The ranking is {run.folder / RANKING_FILE}")
    print(f"The preferences are in {run.folder / 'preferences'}\nThe report is {run.folder / PAGE}")


def print_prompt_search(run: FinishedRun) -> None:
    trials = (run.folder / TRIALS_FILE).read_json()
    best = run.record.best_trial
    finalists = [("finalist", trial) for trial in trials if "trained" in trial and trial != best]
    score_names = [name for name in ("agreement", "gold", "trained") if name in best]
    rows = []
    for title, trial in [("before", trials[0]), *finalists, ("best", best)]:
        row = [title]
        for name in SEARCHED_SETTINGS:
            row.append(str(trial[name]))
        for name in score_names:
            row.append(f"{trial[name]:.1f}" if name in trial else "")
        rows.append(row)
    print_table(["", "N", "M", "K", "template", *score_names], rows)
    print(f"\nUse them with --config {run.folder / SETTINGS_FILE}")


def print_layer_search(run: FinishedRun) -> None:
    trials = (run.folder / TRIALS_FILE).read_json()
    print_table(["layers", "macro-F1"], [[str(trial["layers"]), str(trial["macro_f1"])] for trial in trials])
    print(f"\n{run.record.best_trial['layers']} layers did best. Use them with --config {run.folder / SETTINGS_FILE}")


def print_evaluation(evaluation: Evaluation) -> None:
    if evaluation.config.json:
        print(json.dumps(evaluation.scores))
        return
    overall = dict(evaluation.scores)
    texts = overall.pop("texts")
    measures = ["gold", "precision", "recall", "f1"]
    rows = []
    for name, scores in overall.pop("categories").items():
        figures = [str(scores[measure]) for measure in measures]
        rows.append([name, *figures])
    print_table(["category", *measures], rows)
    print()
    print_table([f"{texts:,} texts", "%"], [[name, str(value)] for name, value in overall.items()])


def print_export(export: Export) -> None:
    print(f"Wrote {export.rows:,} rows to {export.file}")
    if export.config.uncertain:
        print(
            'Correct its categories, joined by ";" or empty for none. Then give it to pcct review --apply --examples.'
        )
    if export.config.random:
        print('Correct the categories and sentiments of every row, joined by ";". Then give it to pcct report --gold.')


def _print_naming_advice(preview: Preview) -> None:
    for confusion in preview.confusions:
        print(printable(f"{quoted(confusion.names)} are confused: {confusion.count} sentences have both, such as:"))
        print(f"  > {_quote(confusion.example)}")
    if preview.confusions:
        print("Merge them, or describe how they differ.")
    else:
        print("No two names are often confused.")
    if preview.complaints:
        print(printable(f"Read as complaints, and so never praised: {quoted(preview.complaints)}."))
    unmet = [category.name for category in preview.categories if not category.count]
    if unmet:
        names = printable(quoted(unmet))
        print(f"No sentence is about {names}. If you expected some, rename or describe the category.")


def _print_counts(counts: Counts) -> None:
    rows = f"{counts.pairs:,} pairs" if counts.pairs else f"{counts.segments:,} segments"
    print(f"\n{counts.records:,} records gave {rows}; {counts.total_rejected:,} records were rejected.")
    if counts.teacher:
        tokens = counts.teacher["prompt_tokens"] + counts.teacher["completion_tokens"]
        print(f"The teacher's server got {counts.teacher['requests']:,} requests, and counted {tokens:,} tokens.")


def _print_categories(counts: Counts) -> None:
    """Print each category's segments, and how those are split by sentiment where the model gives any."""
    assert counts.categories and counts.segments and counts.no_category is not None
    ranked = sorted(counts.categories.items(), key=lambda item: -item[1]["segments"])
    counted = set().union(*counts.categories.values())
    sentiments = [name for name in _SENTIMENTS if name in counted]
    rows = []
    for name, tally in ranked[:_MAX_CATEGORIES_SHOWN]:
        segments = tally["segments"]
        split = [_percent(tally.get(sentiment, 0), segments) for sentiment in sentiments]
        rows.append([name, f"{segments:,}", _percent(segments, counts.segments), *split])
    no_split = [""] * len(sentiments)
    rows.append(["(none)", f"{counts.no_category:,}", _percent(counts.no_category, counts.segments), *no_split])
    print_table(["category", "segments", "share", *sentiments], rows)
    if len(ranked) > _MAX_CATEGORIES_SHOWN:
        print(f"run.json has the other {len(ranked) - _MAX_CATEGORIES_SHOWN} categories.")


def _print_findings(findings: FindingsRecord | None) -> None:
    if findings is None:
        return
    lines = [f"{place}. {printable(sentence)}" for place, sentence in enumerate(findings.sentences, 1)]
    if findings.copies:
        lines.append(f"{findings.copies:,} of the rows are copies of an earlier record, which was counted once.")
    if findings.replaced:
        lines.append(f"{findings.replaced:,} of the records were replaced by a later one with the same id.")
    if findings.duplicates:
        advice = "Count them once with pcct report --drop-duplicates."
        if findings.options["drop_duplicates"]:
            advice = "They were counted once."
        lines.append(f"{findings.duplicates:,} of the records are exact duplicates. {advice}")
    if lines:
        print(*lines, "", sep="\n")


def _print_accuracy(run: FinishedRun) -> None:
    measures = run.record.findings.accuracy if run.record.findings else []
    if not measures:
        print(f"How right these labels are is not known yet. To measure it, run pcct review {run.folder}\n")
        return
    rows = []
    for measure in measures:
        interval = f"{measure['low']:.0%} to {measure['high']:.0%}" if measure["labels"] else "-"
        share = _percent(measure["right"], measure["labels"])
        rows.append([measure["measure"], share, interval, f"{measure['labels']:,}"])
    print_table([f"checked records: {measures[0]['records']:,}", "right", "95% interval", "labels"], rows)
    print()


def _print_places(run: FinishedRun) -> None:
    if run.record.findings:
        print(f"The tables are in {run.folder / SUMMARY}")
    print(f"The report is {run.folder / PAGE}")


def _quote(text: str) -> str:
    return printable(shortened(text, _MAX_QUOTE_LENGTH))


def _percent(part: int, whole: int) -> str:
    return f"{part / whole:.0%}" if whole else "-"
