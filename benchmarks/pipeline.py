"""Run the real GPU pipeline on a logical GPU with a model that costs nothing, and print what limits it."""

import json
import os
import shutil
import time
from functools import partial
from pathlib import Path

from benchmarks import harness
from benchmarks.free_model import free_scorer, save_empty_student
from benchmarks.scale import watched
from pcct_ray.aspects.settings import THRESHOLD
from pcct_ray.aspects.tokeniser import Tokeniser
from pcct_ray.engine.session import ray_session
from pcct_ray.engine.stages import GpuStages, Stage, map_parts
from pcct_ray.runs.parts import Parts, write_part
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location

_SENTENCES_A_RECORD = 3
_SEGMENT_COLUMNS = ("source", "row", "segment", "start", "end", "text")


def write_corpus(file: Path, lines: list[str], sentences: int) -> Path:
    """Write records of a few sentences. Each ends in its own number, so that no result can be remembered."""
    with file.open("w", encoding="utf-8") as stream:
        for first in range(0, sentences, _SENTENCES_A_RECORD):
            numbers = range(first, min(first + _SENTENCES_A_RECORD, sentences))
            text = " ".join(
                f"{lines[n % len(lines)].rstrip('.!? ').capitalize()} ({n // len(lines)})." for n in numbers
            )
            stream.write(json.dumps({"text": text}) + "\n")
    return file


def no_stage() -> Stage:
    return lambda table: table


def fed_rate(model: Location, output: Location, work: Location) -> float:
    """Return the GPU actor's segments a second of CPU, when the parts come to it tokenised already.

    Ray polls in every worker. In a job on two cores, the actor waits for minutes, and its clock counts that too.
    Here it gets as many parts as the job had, each a copy of one of the mean size.
    """
    labels = Parts.found_in(output / "labels")
    rows = labels.count() // len(labels.names)
    part = Tokeniser(model)(labels.read(labels.names[0], _SEGMENT_COLUMNS).slice(0, rows))
    shutil.rmtree(work.path, ignore_errors=True)
    (work / "in").make_folder()
    for name in labels.names:
        write_part(work / "in" / name, part)
    stages = GpuStages(no_stage, partial(free_scorer, model, THRESHOLD, "auto"))
    with ray_session(None, Progress()):
        done = map_parts(Parts(work / "in", labels.names), work / "out", stages.model, stages)
    return done.parts.count() / done.cpu_seconds["model"]


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--sentences", type=int, nargs="+", default=[310_000, 3_000_000])
    arguments = parser.parse_args()
    work = arguments.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    lines = harness.corpus_lines(arguments.data, "restaurant", 10**6)
    model = save_empty_student(work)
    os.environ.update(RAY_OVERRIDE_RESOURCES='{"GPU": 1}', PCCT_LOGICAL_GPUS="1", CUDA_VISIBLE_DEVICES="0")

    print(
        "| segments | start to end | read | prepare | GPU actor | write | report | driver, GiB |\n" + "|---" * 8 + "|"
    )
    for sentences in arguments.sentences:
        source, output = write_corpus(work / "in.jsonl", lines, sentences), work / f"out-{sentences}"
        shutil.rmtree(output, ignore_errors=True)
        start = time.monotonic()
        driver, _ = watched("label", source, "--model", model, "--output", output, program="benchmarks.free_model")
        whole, record = time.monotonic() - start, json.loads((output / "run.json").read_bytes())
        segments, seconds = record["counts"]["segments"], record["seconds"] | record["label_cpu_seconds"]
        spent = [whole, *(seconds.get(name) for name in ("read", "prepare", "model", "write", "report"))]
        rates = " | ".join(f"{segments / figure:,.0f}" if figure else "" for figure in spent)
        print(f"| {segments:,} | {rates} | {driver:.2f} |", flush=True)
    rate = fed_rate(*map(Location.parse, (model, output, work / "fed")))
    print(f"\nFed with tokenised parts, the GPU actor does {rate:,.0f} a second.")


if __name__ == "__main__":
    main()
