"""`pcct label` for `ray job submit -- python jobs/pcct.py ARGS`. With no arguments it labels the example."""

import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

if __name__ == "__main__":
    sys.path.insert(0, str(ROOT))
    from pcct_ray.cli.main import main

    arguments = sys.argv[1:] or [
        str(ROOT / "examples" / "reviews.csv"),
        *("--categories", "food,service,ambience,price"),
        *("--output", tempfile.mkdtemp(prefix="pcct-example-")),
    ]
    if arguments[0] == "label" and not Path("label").exists():  # The command may be named, as it is after `pcct`.
        del arguments[0]
    sys.exit(main(["label", *arguments]))
