"""Output folders of finished jobs, with chosen results."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from pcct_ray.analysis.findings.grave_complaints import SEVERITY_FILE, SEVERITY_SCHEMA
from pcct_ray.corpus.labels.labelled import SENTIMENTS
from pcct_ray.corpus.records import REJECTED, open_corpus, record_table

NAMES = ["food", "<b>staff</b>", "parking"]
HOSTILE = "<script>document.title='run'</script><img src=x onerror=\"document.title='run'\"> {{ 7*7 }}"


def label_row(row, text, felt, segment=0, shop="A", score=0.9, sure=0.9):
    return {
        **{"source": "in.csv", "row": row, "segment": segment, "start": 0, "end": len(text), "text": text},
        **{"input_shop": shop, "category": next(iter(felt), None), "confidence": score if felt else None},
        **{"categories": list(felt), "sentiments": list(felt.values())},
        "sentiment_scores": [{name: sure * (name == value) for name in SENTIMENTS} for value in felt.values()],
        "scores": {name: score if name in felt else 0.05 for name in NAMES},
    }


def with_evidence(row, *words):
    """The row, with the last place where each of these words stands as the evidence of a category."""
    starts = [row["text"].rindex(own) for own in words]
    spans = [{"start": start, "end": start + len(own)} for start, own in zip(starts, words, strict=True)]
    return row | {"evidence": spans}


def finished(folder, kind, rows, settings, counts, part="part-000000-000000.parquet"):
    (folder / kind).mkdir(parents=True)
    (folder / "rejected").mkdir()
    pq.write_table(pa.Table.from_pylist(rows), folder / kind / part)
    rejected = pa.Table.from_pylist([{"source": "in.csv", "row": 1, "reason": "blank"}], REJECTED)
    rejected = rejected.append_column("input_shop", pa.array(["B"]))
    pq.write_table(rejected, folder / "rejected" / part)
    record = {"format_version": 1, "status": "complete", "settings": settings, "budgets": {}, "warnings": [HOSTILE]}
    record |= {"counts": {"records": len(rows) + 1, "rejected": {"blank": 1}, **counts}, "seconds": {"label": 12.3}}
    (folder / "run.json").write_text(json.dumps(record))
    return str(folder)


def labelled(folder, rows, keep=("shop",), **options):
    settings = {"command": "label", "keep": list(keep), "no_split": False, "closed": False, "threshold": 0.4}
    counts = {"segments": len(rows), "categories": {name: {} for name in NAMES}}
    return finished(folder, "labels", rows, settings, counts, **options)


def labelled_files(folder, inputs, keep=()):
    """The folder of a job that read these files, and found a complaint about food in each text that has "cold"."""
    corpus = open_corpus([str(file) for file in inputs], "text", keep)
    records = [record for table in corpus.tables for record in table.records(corpus.kept, fingerprints=True)]
    table = record_table(records, corpus.kept)
    rejected = table.filter(table["reason"].is_valid()).drop_columns("text")
    rows = []
    for record in table.filter(table["reason"].is_null()).drop_columns("reason").to_pylist():
        felt = {"food": "negative" if "cold" in record["text"] else "positive"}
        rows.append(label_row(record["row"], record["text"], felt) | {"sentiment": felt["food"]} | record)
    labelled(folder, rows, keep)
    pq.write_table(rejected, next((folder / "rejected").iterdir()))
    record = json.loads((folder / "run.json").read_text())
    record["counts"] |= {"records": len(table), "rejected": {"blank": len(rejected)}}
    (folder / "run.json").write_text(json.dumps(record))
    return str(folder)


def with_parents(folder, parents):
    record = json.loads(Path(folder, "run.json").read_text())
    record["settings"]["parents"] = parents
    Path(folder, "run.json").write_text(json.dumps(record))
    return folder


def with_themes(folder, themes, weight=1.0):
    """`themes` has the rows of labels, by category, sentiment and name. Each stands for `weight` segments."""
    members = [
        {name: row[name] for name in ("source", "row", "segment", "text")}
        | {"category": category, "sentiment": sentiment, "theme": theme, "rank": rank, "weight": weight}
        for (category, sentiment, theme), rows in themes.items()
        for rank, row in enumerate(rows)
    ]
    pq.write_table(pa.Table.from_pylist(members), Path(folder, "themes.parquet"))
    record = json.loads(Path(folder, "run.json").read_text())
    Path(folder, "run.json").write_text(json.dumps(record | {"themes": {"embedder": "tiny"}}))


def with_severity(folder, ratings):
    """`ratings` has, for each rated segment, its row of labels, its harm and its severity."""
    rows = [row | {"harm": harm, "severity": severity} for row, harm, severity in ratings]
    pq.write_table(pa.Table.from_pylist(rows, SEVERITY_SCHEMA), Path(folder, SEVERITY_FILE))
    record = json.loads(Path(folder, "run.json").read_text())
    Path(folder, "run.json").write_text(json.dumps(record | {"severity": {"nli_model": "tiny"}}))
    return folder


def preferred(folder, outcomes, entities, pairs_a_post=1):
    rows = [
        {"source": "in.csv", "row": row // pairs_a_post, "a": a, "b": b}
        | {"text": f"Hello. {a} or {b}? {HOSTILE}", "label": label}
        | {"p_a": 0.8 if label == "a" else 0.1, "p_b": 0.8 if label == "b" else 0.1, "p_none": 0.1, "category": "speed"}
        for row, (a, b, label) in enumerate(outcomes)
    ]
    return finished(
        folder, "preferences", rows, {"command": "prefer predict", "entities": entities}, {"pairs": len(rows)}
    )
