"""Run discovery beside BERTopic, and see whether it proposes a category that was left out.

Both get the same texts, the same embedder and the number of gold categories. It needs `pip install bertopic`.
"""

import json
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_mutual_info_score, f1_score

import pcct_ray
from benchmarks import harness
from pcct_ray.aspects.discovery.proposals import Proposer
from pcct_ray.aspects.discovery.sample import SampleEmbedder, representatives, with_summaries
from pcct_ray.aspects.discovery.summaries import Request, Summariser, as_table
from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.teachers.interface import MAX_TEXT_LENGTH
from pcct_ray.aspects.teachers.pool import cached_embedder
from pcct_ray.corpus.labels.categories import parse_categories
from pcct_ray.corpus.text.cleaning import chunk_text
from pcct_ray.engine.datasets import sample_of
from pcct_ray.pipelines.categories.discover import SUMMARY_COUNT
from pcct_ray.pipelines.config import DiscoverConfig

SETS = ["fabsa", "nhs_survey", "banking77", "citysearch_open"]
MAX_TEXTS = 3000
MAX_CHARACTERS = 300_000
MIN_COMMON_SHARE = 0.05
FIRST_PROPOSALS = 5
MIN_PRECISION = 1 / 3

Groups = dict[str, str]
"""The group of each text that has one."""


@dataclass(frozen=True)
class Task:
    name: str
    names: list[str]
    records: list[list[str]]
    """The pieces of each gold text."""
    truth: np.ndarray
    """By record and category."""
    texts: list[str]
    """All those pieces, and unlabelled ones up to a size that discovery reads whole."""

    def membership(self, groups: Groups, names: Iterable[str]) -> np.ndarray:
        """Return, by record and group, whether any of the record's pieces is in the group."""
        columns = {name: column for column, name in enumerate(names)}
        is_member = np.zeros((len(self.records), len(columns)), bool)
        for row, pieces in enumerate(self.records):
            for piece in groups.keys() & pieces:
                is_member[row, columns[groups[piece]]] = True
        return is_member


def load(data: Path, name: str, split: str) -> Task:
    folder = data / "aspects" / name
    gold = harness.records(folder / f"{split}.jsonl")
    names = (folder / "categories.txt").read_text().strip().split("\n")
    records = [chunk_text(record["text"], MAX_TEXT_LENGTH) for record in gold]
    texts = dict.fromkeys(piece for record in records for piece in record)
    own = folder / "corpus.txt.gz"
    characters = sum(map(len, texts))
    for line in harness.lines(own if own.exists() else data / "corpora" / "restaurant.txt.gz", MAX_TEXTS):
        if len(texts) < MAX_TEXTS and characters < MAX_CHARACTERS:
            texts |= dict.fromkeys(chunk_text(line, MAX_TEXT_LENGTH))
            characters += len(line)
    truth = np.array([[name in record["labels"] for name in names] for record in gold])
    return Task(name, names, records, truth, sample_of(list(texts), len(texts), seed=0))


def discovered(task: Task, work: Path) -> tuple[Groups, float]:
    """Return the groups, and the job's seconds. Its cache starts empty, and then serves the trials."""
    output = work / task.name
    flags = {"count": len(task.names), "no_split": True, "cache": work / f"{task.name}-cache"}
    pcct_ray.discover(pd.Series(task.texts), output=output, **flags)
    sample = pd.read_csv(output / "sample.csv").dropna()
    return dict(zip(sample["text"], sample["category"], strict=True)), sum(harness.seconds(output).values())


def by_bertopic(task: Task, work: Path) -> tuple[Groups, float]:
    """Its outliers join their nearest topic, which raises its scores."""
    from bertopic import BERTopic
    from umap import UMAP

    stored = work / f"{task.name}-bertopic.json"
    if not stored.exists():
        start = time.monotonic()
        settings = Settings.build({})
        embeddings = cached_embedder(settings.embedders[-1], settings)(task.texts)
        seeded = UMAP(n_neighbors=15, n_components=5, min_dist=0, metric="cosine", random_state=0)
        model = BERTopic(umap_model=seeded, nr_topics=len(task.names) + 1)
        topics, _ = model.fit_transform(task.texts, embeddings)
        if -1 in topics:
            topics = model.reduce_outliers(task.texts, topics, strategy="embeddings", embeddings=embeddings)
        stored.write_text(json.dumps([dict(zip(task.texts, map(str, topics), strict=True)), time.monotonic() - start]))
    groups, seconds = json.loads(stored.read_text())
    return groups, seconds


def scores(task: Task, groups: Groups) -> tuple[float, float]:
    """Return micro-F1 after a one-to-one matching, and the adjusted mutual information where there is one label."""
    member = task.membership(groups, sorted(set(groups.values())))
    matched, categories = linear_sum_assignment(member.T.astype(int) @ task.truth, maximize=True)
    predicted = np.zeros_like(task.truth)
    predicted[:, categories] = member[:, matched]
    single = np.flatnonzero(task.truth.sum(1) == 1)
    commonest = [Counter(groups.get(piece, "") for piece in task.records[row]).most_common(1)[0][0] for row in single]
    information = adjusted_mutual_info_score(task.truth[single].argmax(1), commonest)
    return 100 * f1_score(task.truth.ravel(), predicted.ravel()), 100 * information


def left_out(task: Task, settings: Settings) -> dict[str, str | None]:
    """Leave out each common category in turn, and return the name of the early proposal that is it, if any.

    A proposal is the gold category that it has the best F1 with, provided that a third of its records have that one.
    """
    sample = SampleEmbedder(settings)(pa.table({"text": task.texts}))
    rows = representatives(sample, SUMMARY_COUNT, settings.seed)
    requests = as_table([Request("summary", task.texts[row]) for row in rows])
    sample = with_summaries(sample, rows, Summariser(settings)(requests)["line"].to_pylist())
    proposer = Proposer(DiscoverConfig.count, [], settings)
    proposed = {}
    for column in common_categories(task):
        proposer.given = parse_categories(np.delete(task.names, column).tolist())
        proposals = []
        groups = {}
        for proposal in proposer(sample)[:-1][:FIRST_PROPOSALS].to_pylist():
            proposals.append(proposal["category"])
            for row in proposal["rows"]:
                groups[task.texts[row]] = proposal["category"]
        member = task.membership(groups, proposals)
        shared = member.T.astype(int) @ task.truth
        sizes = member.sum(0)
        is_best = (shared / (sizes[:, None] + task.truth.sum(0)).clip(1)).argmax(1) == column
        is_it = is_best & (shared[:, column] >= (MIN_PRECISION * sizes).clip(1))
        proposed[task.names[column]] = proposals[is_it.argmax()] if is_it.any() else None
    return proposed


def common_categories(task: Task) -> np.ndarray:
    """Return those that 5% of the records have, or where none is so common, the four commonest."""
    shares = task.truth.mean(0)
    return np.argsort(-shares, kind="stable")[: (shares >= MIN_COMMON_SHARE).sum() or 4]


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    arguments = parser.parse_args()
    tasks = [load(arguments.data, name, arguments.split) for name in arguments.sets]
    work = arguments.work.resolve() / f"discovery-{arguments.split}"

    print("| set | pcct: F1 / AMI / seconds | BERTopic |\n|---|---|---|")
    for task in tasks:
        results = [method(task, work) for method in (discovered, by_bertopic)]
        cells = ["{:.1f} / {:.1f} / {:.0f}".format(*scores(task, groups), seconds) for groups, seconds in results]
        print(f"| {task.name} | {' | '.join(cells)} |", flush=True)
    for task in tasks:
        proposed = left_out(task, Settings.build({"cache": str(work / f"{task.name}-cache")}))
        print(
            f"{task.name}: {sum(map(bool, proposed.values()))} of {len(proposed)} are proposed: {proposed}", flush=True
        )


if __name__ == "__main__":
    main()
