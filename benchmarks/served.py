"""What a perfect teacher behind --teacher-url would buy. This is an upper bound, and no real model's result.

A server on loopback answers with the gold labels of the development texts, which are the corpus. The peer is a logistic
regression on frozen embeddings, with as many gold labels of texts that are drawn at random.
"""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

import pcct_ray
from benchmarks import harness
from pcct_ray.aspects.settings import THRESHOLD, Settings
from pcct_ray.aspects.teachers.interface import MAX_TEXT_LENGTH
from pcct_ray.aspects.teachers.pool import cached_embedder
from pcct_ray.corpus.labels.labelled import SENTIMENTS
from pcct_ray.corpus.text.cleaning import clean_text

SETS, BUDGETS, CLOSED = ["fabsa", "nhs_survey", "banking77"], [250, 500, 1000], ["banking77"]
_PORT = 8642
"""The address is a part of a fit's settings, so a fixed one lets a finished fit be found again."""
_INVERSE_PENALTIES, _CUTS = (3, 10, 30, 100, 300), (0.1, 0.2, 0.3, 0.4, 0.5)

Records = list[dict[str, Any]]


def load(folder: Path, split: str) -> Records:
    return harness.records(folder / f"{split}.jsonl")


def answerable(records: Records) -> Records:
    """A fit would cut a long text into pieces, which have no gold labels. So both methods learn from its beginning."""
    return [record | {"text": clean_text(record["text"])[:MAX_TEXT_LENGTH].strip()} for record in records]


def gold_answer(record: dict[str, Any]) -> dict[str, Any]:
    given = dict(zip(record["labels"], record.get("sentiment", []), strict=False))
    felt = {name: given[name] if given.get(name) in SENTIMENTS else "neutral" for name in record["labels"]}
    mentions = [{"name": name, "sentiment": sentiment} for name, sentiment in felt.items()]
    return {"categories": mentions, "sentiment": next(iter(felt.values()), "neutral")}


@contextmanager
def gold_server(records: Records) -> Iterator[str]:
    answers = {record["text"]: gold_answer(record) for record in records}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][-1]["content"]
            message = {"content": json.dumps(answers.get(text, {"sentiment": "neutral"}))}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode())

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", _PORT), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{_PORT}/v1"
        finally:
            server.shutdown()


def truth_of(records: Records, names: list[str]) -> np.ndarray:
    return np.array([[name in record["labels"] for name in names] for record in records])


def score(truth: np.ndarray, scores: np.ndarray, cut: float | None) -> float:
    """Return micro-F1 at this cut, or with none, the accuracy of the best category."""
    if cut is None:
        return 100 * float(truth[np.arange(len(truth)), scores.argmax(1)].mean())
    return 100 * float(f1_score(truth.ravel(), (scores >= cut).ravel()))


def student(folder: Path, names: list[str], budget: int, work: Path) -> float:
    dev, test, closed = answerable(load(folder, "dev")), load(folder, "test"), folder.name in CLOSED
    with gold_server(dev) as url:
        # The job's first request only checks the server.
        flags: dict[str, Any] = {
            "teacher_url": url,
            "teacher": "gold",
            "teacher_budget": budget + 1,
            "cache": work / "cache",
        }
        model = pcct_ray.fit([record["text"] for record in dev], names, work / f"{folder.name}-{budget}", **flags)
    rows = model.predict([record["text"] for record in test], closed=closed)
    scores = np.array([[row["scores"][name] for name in names] for row in rows])
    return score(truth_of(test, names), scores, None if closed else THRESHOLD)


def regression(folder: Path, names: list[str], budget: int, work: Path, embedder: str) -> float:
    """Its penalty and its cut are the best on the test file, which favours it."""
    dev, test = answerable(load(folder, "dev")), load(folder, "test")
    drawn = [dev[row] for row in np.random.default_rng(0).permutation(len(dev))[:budget]]
    embed = cached_embedder(embedder, Settings.build({"cache": str(work / "cache")}))
    known, wanted = (embed([record["text"] for record in records]) for records in (drawn, test))
    labels, truth, results = truth_of(drawn, names), truth_of(test, names), []
    for inverse in _INVERSE_PENALTIES:
        fit = partial(LogisticRegression(C=inverse, max_iter=1000).fit, known)
        scores = np.zeros(truth.shape)
        if folder.name in CLOSED:
            model = fit(labels.argmax(1))
            scores[:, model.classes_] = model.predict_proba(wanted)
            results.append(score(truth, scores, None))
        else:
            for column in np.flatnonzero(labels.any(0)):
                scores[:, column] = fit(labels[:, column]).predict_proba(wanted)[:, 1]
            results += [score(truth, scores, cut) for cut in _CUTS]
    return max(results)


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--budgets", nargs="+", type=int, default=BUDGETS)
    arguments = parser.parse_args()
    work = arguments.work.resolve()
    print("| set | answers | student | regression on MiniLM | on mpnet |\n|---|---|---|---|---|")
    for name in arguments.sets:
        folder = arguments.data / "aspects" / name
        names = (folder / "categories.txt").read_text().strip().split("\n")
        for budget in arguments.budgets:
            found = [student(folder, names, budget, work)]
            found += [regression(folder, names, budget, work, embedder) for embedder in Settings.embedders]
            print(f"| {name} | {budget:,} | {' | '.join(f'{value:.1f}' for value in found)} |", flush=True)


if __name__ == "__main__":
    main()
