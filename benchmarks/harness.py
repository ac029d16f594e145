"""Running `pcct` on the evaluation data, and scoring the result with the scorer that comes with it."""

import argparse
import gzip
import json
import subprocess
import sys
from itertools import islice
from pathlib import Path
from typing import Any


def parser(description: str | None) -> argparse.ArgumentParser:
    found = argparse.ArgumentParser(description=description)
    found.add_argument("data", type=Path, help="the folder with aspects/ and corpora/; score.py lies beside it")
    found.add_argument("work", type=Path, help="a folder for the runs; finished ones are not repeated")
    return found


def corpus_lines(data: Path, name: str, count: int) -> list[str]:
    return lines(data / "corpora" / f"{name}.txt.gz", count)


def lines(compressed: Path, count: int) -> list[str]:
    with gzip.open(compressed, "rt", encoding="utf-8") as file:
        return [line.strip() for line in islice(file, count)]


def records(file: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in file.read_text(encoding="utf-8").split("\n") if line]


def gold_texts(gold: Path) -> list[str]:
    """The texts alone, so that no fit ever sees a label."""
    return [record["text"] for record in records(gold)]


def write_texts(path: Path, texts: list[str]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts), encoding="utf-8")
    return path


def pcct(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "pcct_ray", *map(str, arguments)], check=True, stdout=sys.stderr)


def score(data: Path, mode: str, gold: Path, output: Path) -> dict[str, float]:
    command = [sys.executable, str(data.resolve().parent / "score.py"), mode, str(gold), str(output)]
    return dict(json.loads(subprocess.run(command, check=True, capture_output=True).stdout))


def seconds(output: Path) -> dict[str, float]:
    return dict(json.loads((output / "run.json").read_text())["seconds"])
