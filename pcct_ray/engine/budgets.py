"""How much work a fit does, where the user has not said."""

from pcct_ray.aspects.settings import SMALL, Settings
from pcct_ray.engine.resources import Hardware
from pcct_ray.models.teacher_config import ENDPOINT_BUDGET


def derive_budgets(settings: Settings, hardware: Hardware) -> dict[str, int]:
    if settings.preset == "paper":
        budgets = {"steps": 2000, "mlm_steps": 2000} if hardware.gpus else {"steps": 100, "mlm_steps": 20}
    elif settings.teacher_url:
        budgets = {"teacher_budget": ENDPOINT_BUDGET}
    elif settings.teacher == SMALL:
        budgets = {"teacher_budget": 20_000 if hardware.gpus else min(8000, 800 * hardware.cpus)}
    else:
        budgets = {"teacher_budget": 8000 if hardware.gpus else min(2000, 200 * hardware.cpus)}
    return {name: getattr(settings.filled(**budgets), name) for name in budgets}


def pairs_budget(hardware: Hardware) -> int:
    """Return how many pairs a local teacher reads."""
    return 10_000 if hardware.gpus else min(4000, 500 * hardware.cpus)


def part_characters(hardware: Hardware, heavy: bool) -> int:
    """A part is what a failure can cost, so it is some seconds of work: less text for a `heavy` model."""
    if hardware.gpus:
        return 1_000_000 if heavy else 4_000_000
    return 24_000 if heavy else 192_000
