"""`pcct evaluate`."""

import json
import sys
from argparse import Namespace

from pcct_ray.analysis.evaluation import match_gold, scores
from pcct_ray.cli.terminal import print_table
from pcct_ray.corpus.labelled import read_labelled
from pcct_ray.runs.folder import finished_run


def run(arguments: Namespace) -> None:
    folder, record = finished_run(arguments.folder, "label")
    gold = read_labelled(arguments.gold, list(record["counts"]["categories"]))
    pairs = match_gold(folder / "labels", gold)
    if missing := len(gold) - len(pairs):
        print(f"warning: {missing:,} of {len(gold):,} gold texts were not in the job's input.", file=sys.stderr)
    found = scores(pairs)
    if arguments.json:
        print(json.dumps({"texts": len(pairs), **found}))
        return
    each = found.pop("categories")
    header = ["gold", "precision", "recall", "f1"]
    print_table(["category", *header], [[name, *(str(row[key]) for key in header)] for name, row in each.items()])
    print()
    print_table([f"{len(pairs):,} texts", "%"], [[name, str(value)] for name, value in found.items()])
