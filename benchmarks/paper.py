"""Fit `--preset paper` on the CitySearch texts and part of the restaurant corpus, and score it."""

import json

from benchmarks import harness


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--lines", type=int, default=3000, help="lines of the restaurant corpus to add")
    parser.add_argument("--steps", type=int, default=100, help="the cap on clustering steps")
    parser.add_argument("--batch-size", type=int, default=32)
    arguments = parser.parse_args()
    data, work = arguments.data, arguments.work
    folder = data / "aspects" / "citysearch"
    gold = folder / "test.jsonl"
    texts = harness.gold_texts(gold) + harness.corpus_lines(data, "restaurant", arguments.lines)
    corpus = harness.write_texts(work / "corpus.jsonl", texts)
    (work / "config.toml").write_text(f"steps = {arguments.steps}\nbatch_size = {arguments.batch_size}\n")
    method = ["--preset", "paper", "--config", work / "config.toml", "--categories-file", folder / "categories.txt"]
    harness.pcct("fit", corpus, "--no-split", *method, "--output", work / "fit")
    harness.pcct("label", gold, "--no-split", "--closed", "--model", work / "fit/model", "--output", work / "labels")
    print(json.dumps(harness.score(data, "closed", gold, work / "labels") | {"seconds": harness.seconds(work / "fit")}))


if __name__ == "__main__":
    main()
