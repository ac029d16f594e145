"""A job's results in the forms that people take away: flat rows in the input's order, and a file of categories."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import groupby
from operator import itemgetter

import numpy as np

from pcct_ray.analysis.counted import counted_records
from pcct_ray.analysis.options import FindingsOptions
from pcct_ray.analysis.record_batches import Row, labelled_records, rows_in_order, score_matrix, sentiments_by_category
from pcct_ray.analysis.standings import Standings
from pcct_ray.corpus.fingerprints import FINGERPRINT
from pcct_ray.corpus.labels.categories import Category
from pcct_ray.corpus.text.cleaning import clean_text
from pcct_ray.runs.finished import FinishedRun

_HEADING = "# Edit or remove any line, and give this file to pcct label --categories-file. Lines with # are not read."


def segments(run: FinishedRun) -> Iterator[Row]:
    for row in rows_in_order(run.parts("labels")):
        row.pop("sentiment_scores", None)
        row.pop(FINGERPRINT, None)
        for name, score in row.pop("scores").items():
            row[f"score_{name}"] = round(score, 4)
        row["categories"] = "; ".join(row["categories"] or [])
        row["sentiments"] = "; ".join(row["sentiments"] or [])
        if "evidence" in row:
            row["evidence"] = "; ".join(_evidence_words(row))
        yield _rounded(row, "confidence")


def records(run: FinishedRun) -> Iterator[Row]:
    for row in record_rows(run):
        if not row["rejected"]:
            row["categories"] = "; ".join(row["categories"])
        yield row


def record_rows(run: FinishedRun) -> Iterator[Row]:
    """Yield a row for every record of the input, so that they line up with it. A rejected one has its reason."""
    kept = [name for name in run.parts("labels").schema().names if name.startswith("input_")]
    sentiment_columns = {f"sentiment_{name}": name for name in run.record.category_names}
    columns = ["source", "row", *kept, "text", "categories", *sentiment_columns, "rejected"]

    def labelled_row(segments: list[Row]) -> Row:
        row = {name: segments[0].get(name) for name in columns}
        sentiments = sentiments_by_category(segments)
        for column, name in sentiment_columns.items():
            row[column] = overall_sentiment(sentiments.get(name, []))
        return row | {"text": _text(segments), "categories": list(sentiments)}

    rejected_by_source = defaultdict(list)
    for stored in rows_in_order(run.parts("rejected")):
        row = {name: stored.get(name) for name in columns}
        rejected_by_source[row["source"]].append(row | {"rejected": stored["reason"]})
    for source, labelled in groupby(map(labelled_row, labelled_records(run)), itemgetter("source")):
        yield from heapq.merge(labelled, rejected_by_source.pop(source, []), key=itemgetter("row"))
    for rejected in rejected_by_source.values():
        yield from rejected


def uncertain(run: FinishedRun, count: int) -> Iterator[Row]:
    """Yield the distinct texts that are nearest to getting other categories, the nearest first."""
    nearest: list[tuple[float, Row]] = []
    for table in run.parts("labels").tables(["text", "categories", "source", "row", "segment", "scores"]):
        scores = score_matrix(table)
        if run.record.settings["closed"]:
            ranked = np.sort(scores)
            margins = ranked[:, -1] - ranked[:, -2]
        else:
            margins = np.abs(scores - run.record.settings["threshold"]).min(1)
        margin_to_beat = nearest[-1][0] if len(nearest) == count else np.inf
        indices = np.flatnonzero(margins < margin_to_beat)
        by_text = {row["text"]: (margin, row) for margin, row in nearest}
        for margin, row in zip(margins[indices], table.drop_columns("scores").take(indices).to_pylist(), strict=True):
            by_text.setdefault(row["text"], (margin, row))
        nearest = heapq.nsmallest(count, by_text.values(), key=itemgetter(0))
    for _, row in nearest:
        yield row | {"categories": "; ".join(row["categories"])}


def random(run: FinishedRun, count: int) -> Iterator[Row]:
    """Yield a random sample of the counted records, for a person to correct. Its first rows are a random sample too."""
    drawn: list[tuple[float, list[Row]]] = []
    with counted_records(run, FindingsOptions.of_run(run.record)) as counted:
        for batch in counted.batches(["text"]):
            numbers = batch.random_numbers()
            is_lowest = numbers <= np.sort(numbers)[:count].max()
            drawn += zip(numbers[is_lowest], batch.select(is_lowest).records(), strict=True)
            drawn = heapq.nsmallest(count, drawn, key=itemgetter(0))
    for _, record in drawn:
        mentions = sentiments_by_category(record)
        sentiments = filter(None, map(overall_sentiment, mentions.values()))
        labels = {"categories": "; ".join(mentions), "sentiments": "; ".join(sentiments)}
        yield {"text": _text(record), **labels, "source": record[0]["source"], "row": record[0]["row"]}


def pairs(run: FinishedRun) -> Iterator[Row]:
    for row in rows_in_order(run.parts("preferences")):
        row.pop(FINGERPRINT, None)
        yield _rounded(row, "p_a", "p_b", "p_none")


def ranking(standings: Standings) -> Iterator[Row]:
    for group in standings.groups:
        for rank in group:
            yield _rounded(asdict(rank), "strength", "low", "high", "chance_above_leader")


def categories_file(given: Sequence[Category], proposals: Sequence[Row]) -> str:
    """Return a text for `--categories-file`: the given categories, then each proposal with comments on it."""
    lines = [_HEADING]
    if given:
        lines += ["", "# Given", *map(_category_line, given)]
    for proposal in proposals:
        lines += ["", _category_line(Category(proposal["category"], proposal["description"]))]
        lines.append(f"#   {proposal['share']:.1%} of the sample, such as:")
        lines += [f"#   - {example}" for example in proposal["examples"]]
    return "\n".join(lines) + "\n"


def _category_line(category: Category) -> str:
    line = f"{category.parent} > {category.name}" if category.parent else category.name
    if category.description:
        line += f": {category.description}"
    return " ".join(line.split())


def _evidence_words(segment: Row) -> list[str]:
    """Return the words that carry each of a segment's categories. A semicolon only ever stands between two of them."""
    words = []
    for span in segment["evidence"] or []:
        words.append(clean_text(segment["text"][span["start"] : span["end"]]).replace(";", ","))
    return words


def _text(segments: list[Row]) -> str:
    return " ".join(segment["text"] for segment in segments)


def overall_sentiment(sentiments: list[str]) -> str | None:
    """Return one sentiment for several. Praise or a complaint outweighs a neutral one, and the two are `mixed`."""
    if "positive" in sentiments and "negative" in sentiments:
        return "mixed"
    for sentiment in ("positive", "negative", "neutral"):
        if sentiment in sentiments:
            return sentiment
    return None


def _rounded(row: Row, *columns: str) -> Row:
    for name in columns:
        if row[name] is not None:
            row[name] = round(row[name], 4)
    return row
