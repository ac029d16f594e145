"""Run jobs on a tenth of both restaurant corpora and on the whole, and print each stage's seconds and the peak memory.

`default` is the whole default job.
`parsing` builds every segment's graph with spaCy and a tiny random encoder, to predict with a small GAT.
"""

import json
import re
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks import harness

NAMES = "food,service,ambience,drinks,location"
JOBS = ("default", "parsing")


def watched(*arguments: str | Path, program: str = "pcct_ray") -> tuple[float, float]:
    """Run `pcct`, and return the peak GiB of its driver and of all its processes, with shared pages counted once."""
    job = psutil.Popen([sys.executable, "-m", program, *map(str, arguments)], stdout=sys.stderr)
    driver = whole = 0
    while job.poll() is None:
        with suppress(psutil.Error):
            sizes = [member.memory_full_info().pss for member in [job, *job.children(recursive=True)]]
            driver, whole = max(driver, job.memory_info().rss), max(whole, sum(sizes))
        time.sleep(3)
    if job.returncode:
        raise subprocess.CalledProcessError(job.returncode, arguments)
    return driver / 2**30, whole / 2**30


def tiny_model(folder: Path) -> Path:
    from transformers import AutoTokenizer, BertConfig, BertForMaskedLM

    full = AutoTokenizer.from_pretrained("google-bert/bert-base-uncased")
    common = [token for token, number in sorted(full.get_vocab().items(), key=lambda item: item[1]) if number < 5000]
    tokenizer = type(full)(vocab={token: number for number, token in enumerate(common)})
    shape = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}
    BertForMaskedLM(BertConfig(vocab_size=len(tokenizer), **shape)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def pairs_file(path: Path, texts: list[str]) -> Path:
    """Each text is paired with its own first and last words, so that every one of them is parsed."""
    with path.open("w", encoding="utf-8") as file:
        for row, text in enumerate(texts):
            words = re.findall(r"[A-Za-z]{1,30}", text) or ["none"]
            file.write(json.dumps({"text": text, "a": words[0], "b": words[-1], "label": "ab"[row % 2]}) + "\n")
    return path


def command(job: str, texts: list[str], work: Path) -> list[str | Path]:
    source = work / "in.jsonl"
    if job == "parsing":
        if not (work / "gat/model").exists():
            (work / "small.toml").write_text('preset = "paper"\nparser = "spacy"\nlayers = 1\nwidth = 12\nsteps = 2\n')
            small: list[str | Path] = ["--encoder", work / "tiny", "--config", work / "small.toml"]
            taught = pairs_file(work / "train.jsonl", texts[:100])
            harness.pcct("prefer", "train", taught, "--output", work / "gat", *small)
        return ["prefer", "predict", pairs_file(source, texts), "--model", work / "gat/model"]
    reading: list[str | Path] = [harness.write_texts(source, texts), "--no-split", "--categories", NAMES]
    return ["label", *reading, "--teacher", "small", "--no-themes"]


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    arguments = parser.parse_args()
    work = arguments.work.resolve()
    texts = [text for name in ("restaurant", "yelp") for text in harness.corpus_lines(arguments.data, name, 10**6)]
    tiny_model(work / "tiny")
    print("| job | segments | seconds | driver, GiB | whole job, GiB |\n|---|---|---|---|---|")
    for job in arguments.jobs:
        for chosen in (texts[::10], texts):
            output, flags = work / f"{job}-{len(chosen)}", command(job, chosen, work)
            shutil.rmtree(output, ignore_errors=True)
            driver, whole = watched(*flags, "--output", output)
            stages = ", ".join(f"{stage} {seconds:.0f}" for stage, seconds in harness.seconds(output).items())
            print(f"| {job} | {len(chosen):,} | {stages} | {driver:.2f} | {whole:.2f} |", flush=True)


if __name__ == "__main__":
    main()
