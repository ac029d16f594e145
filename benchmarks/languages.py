"""Fit with default flags on corpora that are not English, with English names and with the corpus's own.

The peer is the multilingual embedder's cosine to the names, at the threshold that is best on the test file.
"""

from pathlib import Path

import numpy as np

import pcct_ray
from benchmarks import harness
from benchmarks.served import load, score, truth_of
from pcct_ray.aspects.settings import MULTILINGUAL_ENCODER, THRESHOLD, Settings
from pcct_ray.aspects.teachers.pool import cached_embedder

SETS, NAMES = ["restaurant_de", "phone_zh"], ["categories.txt", "categories.native.txt"]


def student(folder: Path, names: list[str], texts: list[str], output: Path) -> np.ndarray:
    corpus = harness.lines(folder / "corpus.txt.gz", 20_000)
    model = pcct_ray.fit(corpus, names, output, cache=output.parent / "cache")
    return np.array([[row["scores"][name] for name in names] for row in model.predict(texts)])


def best_by_cosine(names: list[str], texts: list[str], truth: np.ndarray) -> float:
    embed = cached_embedder(MULTILINGUAL_ENCODER, Settings())
    cosines = embed(texts) @ embed(names).T
    return max(score(truth, cosines, float(cut)) for cut in np.arange(0, 1, 0.01))


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS)
    arguments = parser.parse_args()
    print("| set | names | student | cosine |\n|---|---|---|---|")
    for name in arguments.sets:
        folder = arguments.data / "aspects" / name
        test = load(folder, "test")
        lists = [(folder / file).read_text(encoding="utf-8").strip().split("\n") for file in NAMES]
        texts, truth = [record["text"] for record in test], truth_of(test, lists[0])
        for kind, names in zip(("English", "native"), lists, strict=True):
            found = score(truth, student(folder, names, texts, arguments.work.resolve() / f"{name}-{kind}"), THRESHOLD)
            print(f"| {name} | {kind} | {found:.1f} | {best_by_cosine(names, texts, truth):.1f} |", flush=True)


if __name__ == "__main__":
    main()
