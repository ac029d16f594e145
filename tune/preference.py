"""`pcct tune preference` for `ray job submit -- python tune/preference.py ARGS`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    from pcct_ray.cli.main import main

    sys.exit(main(["tune", "preference", *sys.argv[1:]]))
