"""`pcct tune aspects` for `ray job submit -- python tune/aspects.py ARGS`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    from pcct_ray.cli.main import main

    sys.exit(main(["tune", "aspects", *sys.argv[1:]]))
