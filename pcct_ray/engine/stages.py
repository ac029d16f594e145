"""Running a stage, such as a model, on actors that load it once. A stage over stored parts resumes where it stopped.

Ray Data may cut and join blocks between two steps. So a part travels as an envelope: a table of one row, with the
part's name in `part` and all its rows in `rows`. Each step adds a column with the CPU seconds that it spent on it.
"""

import gc
import os
import time
import uuid
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, NamedTuple

import pyarrow as pa
from ray.data import ActorPoolStrategy, Dataset

from pcct_ray.engine.cluster import wait_for_a_gpu
from pcct_ray.engine.datasets import dataset_of, dataset_of_part_names, iter_tables, with_limits
from pcct_ray.engine.resources import HEAVY_GIB, Hardware, WorkerPool, claim_device
from pcct_ray.runs.memory import gc_paused
from pcct_ray.runs.parts import Parts, part_name, write_part
from pcct_ray.runs.progress import track
from pcct_ray.runs.storage import Location

Stage = Callable[[pa.Table], pa.Table]
LoadStage = Callable[[], Stage]
"""Makes a stage, once on each worker. This is where models are loaded."""

# A GPU node takes minutes to start and about a second for a part, so one is started only for this many parts.
_MIN_PARTS_PER_NEW_GPU = 50
_ONE_ENVELOPE: dict[str, Any] = {"batch_format": "pyarrow", "batch_size": 1}


@dataclass(frozen=True)
class GpuStages:
    """A stage in three steps, of which only `model` runs on the GPU's actor. Two threads call that one at once."""

    tokenise: LoadStage
    model: LoadStage
    finish: Stage | None = None


class StageResult(NamedTuple):
    parts: Parts
    cpu_seconds: dict[str, float]
    """What each step spent in this run, over all its workers, once they had loaded their models."""


def map_parts(
    source: Parts, target: Location, load: LoadStage, on_gpu: GpuStages | None = None, gib: float = HEAVY_GIB
) -> StageResult:
    """Give each part of `source` a part of the same name in `target`, unless an interrupted run already has.

    Args:
        source: The parts to read.
        target: The folder to write into.
        load: Loads the stage.
        on_gpu: Stands in for `load` where there are GPUs.
        gib: The memory that the stage needs on a CPU.
    """
    target.make_folder()
    already_done = set(Parts.found_in(target).undamaged_names())
    pending = [name for name in source.names if name not in already_done]
    done_count = len(source.names) - len(pending)
    cpu_seconds: dict[str, float] = defaultdict(float)
    if pending:
        track(lambda: done_count / len(source.names))
        for envelopes in iter_tables(_parts_pipeline(source, pending, target, load, on_gpu, gib)):
            done_count += len(envelopes)
            for step in envelopes.column_names[1:]:
                cpu_seconds[step] += sum(envelopes[step].to_pylist())
    return StageResult(Parts(target, source.names), dict(cpu_seconds))


def map_table(table: pa.Table, work: Location, load: LoadStage, max_rows: int, gib: float = HEAVY_GIB) -> pa.Table:
    """Apply a stage to a bounded table in equal parts of at most `max_rows`, keeping the finished ones in `work`."""
    source = Parts.write(table, work / "in", max_rows)
    return map_parts(source, work / "out", load, gib=gib).parts.read_all()


def map_in_memory(table: pa.Table, load: LoadStage, max_rows: int, gib: float = HEAVY_GIB) -> pa.Table:
    """Apply a stage to a small table. This writes nothing, and so cannot resume."""
    envelopes = []
    for start in range(0, len(table), max_rows):
        envelopes.append(_pack(pa.table({"part": [part_name(start)]}), table.slice(start, max_rows)))
    pool = Hardware.current().actors(len(envelopes), gib)
    actor_count = 1 if pool.gpus else min(pool.size, len(envelopes))
    dataset = _on_actors(dataset_of(envelopes), pool, ActorPoolStrategy(size=actor_count), load)

    results: dict[str, pa.Table] = {}
    track(lambda: len(results) / len(envelopes))
    for block in iter_tables(dataset):
        for row, name in enumerate(block["part"].to_pylist()):
            results[name] = _unpack(block.slice(row, 1))
    return pa.concat_tables(results[_name_of(envelope)] for envelope in envelopes)


def map_dataset(dataset: Dataset, load: LoadStage, batch_size: int) -> Dataset:
    """Lazily apply a stage to a user's Dataset."""
    hardware = Hardware.current()
    pool = hardware.actors()
    initial_size = pool.size
    if pool.gpus:
        initial_size = min(hardware.initial_gpus, pool.size)
    mapped = dataset.map_batches(
        _StageActor,
        fn_constructor_args=(load, pool.threads),
        batch_format="pyarrow",
        batch_size=batch_size,
        # If actors held every CPU, the Dataset's own reads and writes would never run.
        num_cpus=max(0, pool.cpus - 1),
        num_gpus=pool.gpus,
        compute=ActorPoolStrategy(min_size=1, initial_size=initial_size, max_size=pool.size),
    )
    return with_limits(mapped)


def _parts_pipeline(
    source: Parts, pending: list[str], target: Location, load: LoadStage, on_gpu: GpuStages | None, gib: float
) -> Dataset:
    """Return the Dataset that reads, maps and writes the pending parts, and that yields their emptied envelopes."""
    wait_for_a_gpu()
    hardware = Hardware.current()
    pool = hardware.actors(len(source.names), gib)
    max_size = len(pending)  # Unless the user set a limit, the pool may grow, so that a node that joins gets work.
    if hardware.gpus_capped:
        max_size = min(max_size, pool.size)
    initial_size = min(pool.size, max_size)
    if pool.gpus:
        gpus_worth_starting = max(hardware.initial_gpus, len(pending) // _MIN_PARTS_PER_NEW_GPU)
        initial_size = min(initial_size, gpus_worth_starting)
    strategy = partial(ActorPoolStrategy, min_size=1, initial_size=initial_size, max_size=max_size)

    envelopes = dataset_of_part_names(pending)
    if not (pool.gpus and on_gpu):
        return _on_actors(envelopes, pool, strategy(max_tasks_in_flight_per_actor=2), load, source, target)

    # While one thread waits for the card, the other pads and copies the next part.
    two_threads = strategy(
        max_tasks_in_flight_per_actor=4, max_concurrent_calls_per_actor=2, enable_true_multi_threading=True
    )
    tokenised = envelopes.map_batches(_ReadStep(source, on_gpu.tokenise).run, **_ONE_ENVELOPE)
    scored = _on_actors(tokenised, pool, two_threads, on_gpu.model)
    return scored.map_batches(partial(_write_step, on_gpu.finish, target), **_ONE_ENVELOPE)


def _on_actors(
    envelopes: Dataset,
    pool: WorkerPool,
    strategy: ActorPoolStrategy,
    load: LoadStage,
    source: Parts | None = None,
    target: Location | None = None,
) -> Dataset:
    """Lazily apply a stage to each envelope on a pool of actors. See `_PartActor` for `source` and `target`."""
    return envelopes.map_batches(
        _PartActor,
        fn_constructor_args=(load, pool.threads, source, target),
        num_cpus=pool.cpus,
        num_gpus=pool.gpus,
        compute=strategy,
        **_ONE_ENVELOPE,
    )


class _StageActor:
    """Loads a stage once, and applies it to tables. Only such workers import torch."""

    @gc_paused()
    def __init__(self, load: LoadStage, threads: int) -> None:
        self.failure: Exception | None = None
        try:
            claim_device()
            import torch

            torch.set_num_threads(threads)
            self.stage = load()
            gc.freeze()  # The libraries and the model last as long as the process.
        except Exception as error:  # From a constructor, it would reach the driver only as a dead actor.
            self.failure = error

    def __call__(self, table: pa.Table) -> pa.Table:
        if self.failure:
            raise self.failure

        from pcct_ray.models.pretrained import best_device
        from pcct_ray.models.runtime import mixed_precision

        with mixed_precision(best_device()):
            return self.stage(table)


class _PartActor:
    """Applies a stage to envelopes. Given a `source` and a `target`, it reads and writes their rows by itself."""

    def __init__(self, load: LoadStage, threads: int, source: Parts | None, target: Location | None) -> None:
        self.stage = _StageActor(load, threads)
        self.source = source
        self.target = target
        self.cpu_time = time.process_time()

    def __call__(self, envelope: pa.Table) -> pa.Table:
        if self.source and self.target:
            name = _name_of(envelope)
            write_part(self.target / name, self.stage(self.source.read(name)))
        else:
            envelope = _pack(envelope, self.stage(_unpack(envelope)))
        # The time between calls counts too, since it is Ray's own work in this process.
        start = self.cpu_time
        self.cpu_time = time.process_time()
        return _with_seconds(envelope, "model", self.cpu_time - start)


@dataclass(frozen=True)
class _ReadStep:
    """Reads and tokenises a part. It runs as a task, which unlike an actor holds no CPU while there is no work."""

    source: Parts = field(compare=False)
    load_tokeniser: LoadStage = field(compare=False)
    cache_key: str = field(default_factory=lambda: uuid.uuid4().hex)

    def run(self, envelope: pa.Table) -> pa.Table:
        tokenise = _cached_tokeniser(self)
        start = time.process_time()
        table = tokenise(self.source.read(_name_of(envelope)))
        return _with_seconds(_pack(envelope, table), "prepare", time.process_time() - start)


@lru_cache(maxsize=1)
def _cached_tokeniser(step: _ReadStep) -> Stage:
    """Load a step's tokeniser once in each process. Copies of a step are equal by their `cache_key`."""
    os.environ["TOKENIZERS_PARALLELISM"] = "false"  # There is a task on every CPU already.
    return step.load_tokeniser()


def _write_step(finish: Stage | None, target: Location, envelope: pa.Table) -> pa.Table:
    """Apply `finish` to an envelope's rows, write them as a part, and return the envelope without them."""
    start = time.process_time()
    table = _unpack(envelope)
    if finish:
        table = finish(table)
    write_part(target / _name_of(envelope), table)
    return _with_seconds(envelope.drop_columns("rows"), "write", time.process_time() - start)


def _pack(envelope: pa.Table, table: pa.Table) -> pa.Table:
    """Return the envelope with this table as its rows."""
    if "rows" in envelope.column_names:
        envelope = envelope.drop_columns("rows")
    structs = table.to_struct_array()
    rows = structs.chunk(0) if structs.num_chunks == 1 else structs.combine_chunks()  # That would copy even one chunk.
    return envelope.append_column("rows", pa.LargeListArray.from_arrays([0, len(table)], rows))


def _unpack(envelope: pa.Table) -> pa.Table:
    return pa.Table.from_struct_array(envelope["rows"][0].values)


def _name_of(envelope: pa.Table) -> str:
    return str(envelope["part"][0].as_py())


def _with_seconds(envelope: pa.Table, step: str, seconds: float) -> pa.Table:
    return envelope.append_column(step, pa.array([seconds]))
