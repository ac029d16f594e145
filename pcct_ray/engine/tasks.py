"""Running a function over small items, as Ray tasks."""

from collections.abc import Callable, Sequence
from typing import Any

import ray

from pcct_ray.engine.resources import Hardware


def run_tasks(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """Return `function` of each item, in order.

    No more tasks are asked for than there are CPUs. Any that waited would make the autoscaler start a node for them.
    """
    shared, cpus = ray.put(function), Hardware.current().cpus
    results: list[Any] = [None] * len(items)
    running: dict[ray.ObjectRef, int] = {}

    def collect_one() -> None:
        [finished], _ = ray.wait(list(running))
        results[running.pop(finished)] = ray.get(finished)

    try:
        for number, item in enumerate(items):
            if len(running) == cpus:
                collect_one()
            running[_call.remote(shared, item)] = number
        while running:
            collect_one()
    finally:
        for task in running:
            ray.cancel(task, force=True)
    return results


@ray.remote(max_retries=10)
def _call(function: Callable[[Any], Any], item: Any) -> Any:
    return function(item)
