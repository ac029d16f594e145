"""`pcct evaluate`."""

import json
import sys
from argparse import Namespace

from pcct_ray.cli.summary import print_table
from pcct_ray.corpus.labelled import read_labelled
from pcct_ray.errors import PcctError
from pcct_ray.evaluation import match_gold, scores
from pcct_ray.run_folder import read_record
from pcct_ray.storage import Location


def run(arguments: Namespace) -> None:
    folder = Location.parse(arguments.folder)
    record = read_record(folder)
    if record is None or record["settings"]["command"] != "label":
        raise PcctError(f"{folder} holds no labels. Give the folder that pcct label wrote.")
    if record["status"] != "complete":
        raise PcctError(f"The job in {folder} has not finished. Run its command again to finish it.")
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
