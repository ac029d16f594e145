"""`pcct prefer` for `ray job submit -- python jobs/preference.py ARGS`. With no arguments it ranks the example."""

import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

if __name__ == "__main__":
    sys.path.insert(0, str(ROOT))
    from pcct_ray.cli.main import main

    arguments = sys.argv[1:] or [
        *("predict", str(ROOT / "examples" / "comments.csv")),
        *("--entities", str(ROOT / "examples" / "languages.txt")),
        *("--output", tempfile.mkdtemp(prefix="pcct-example-")),
    ]
    sys.exit(main(["prefer", *arguments]))
