"""Drawing a teacher's pool from the corpus, and running its stages on Ray."""

from collections.abc import Sequence

import pyarrow as pa
import ray.data

from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.teachers.interface import LONGEST_TEXT, RunStage
from pcct_ray.corpus.labelled import Labelled
from pcct_ray.corpus.text import readable
from pcct_ray.engine.pools import Build, map_table
from pcct_ray.engine.resources import HEAVY_GIB
from pcct_ray.engine.sampling import draw_sample, learning_texts
from pcct_ray.runs.storage import Location


def draw_pool(
    dataset: ray.data.Dataset, column: str, size: int, examples: Sequence[Labelled], settings: Settings
) -> list[str]:
    """Return an even sample of at most `size` distinct texts, without those that the user has labelled."""
    size = min(size, settings.sample or size)
    drawn = draw_sample(learning_texts(dataset, column, LONGEST_TEXT), size, settings.seed)["text"].to_pylist()
    taken = {readable(example.text) for example in examples}
    return [text for text in drawn if text not in taken] or drawn


def stage_runner(work: Location) -> RunStage:
    def run(name: str, table: pa.Table, build: Build, rows: int, gib: float = HEAVY_GIB) -> pa.Table:
        return map_table(table, work / name, build, rows, gib)

    return run
