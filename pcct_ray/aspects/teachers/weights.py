"""The constants that were fitted on development data. `python -m benchmarks.refit` fits them again."""

import json
from functools import cache
from pathlib import Path
from typing import Any

FILE = Path(__file__).with_name("weights.json")


@cache
def fitted_weights() -> dict[str, Any]:
    return dict(json.loads(FILE.read_text(encoding="utf-8")))
