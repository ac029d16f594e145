import pytest
from hypothesis import given
from hypothesis import strategies as st

from pcct_ray.engine.budgets import derive_budgets
from pcct_ray.engine.resources import Hardware, Pool
from pcct_ray.settings import Settings

clusters = st.lists(st.integers(1, 64), min_size=1, max_size=5)


@given(clusters)
def test_actors_fit_the_nodes_and_leave_a_cpu_for_reads(cpus):
    pool = Hardware(tuple(cpus), 0).actors()
    assert 1 <= pool.size <= sum(node // pool.threads for node in cpus)
    assert pool.size * pool.cpus <= sum(cpus) - 1


@given(clusters, st.none() | st.integers(1, 16), st.integers(1, 64))
def test_trainers_can_always_be_placed(cpus, wanted, batch_size):
    pool = Hardware(tuple(cpus), 0).trainers(wanted, batch_size)
    assert 1 <= pool.size <= min(batch_size, sum(node // pool.cpus for node in cpus))
    assert 0 < pool.cpus < 1 or pool.cpus == int(pool.cpus)


@pytest.mark.parametrize("head", [{}, {"CPU": 2}])
def test_each_gpu_gets_an_actor_and_a_trainer(head):
    hardware = Hardware.of([head, {"CPU": 8, "GPU": 1}, {"CPU": 16, "GPU": 2}])
    assert hardware.actors() == hardware.trainers(None, 64) == Pool(size=3, cpus=0, gpus=1, threads=2)


def test_the_budget_follows_the_hardware_unless_it_is_given():
    laptop, server, gpu = Hardware((2,), 0), Hardware((32,), 0), Hardware((4,), 1)
    budgets = [derive_budgets(Settings(), hardware)["teacher_budget"] for hardware in (laptop, server, gpu)]
    assert budgets[0] < budgets[1] < budgets[2]
    assert derive_budgets(Settings(teacher_budget=77), gpu) == {"teacher_budget": 77}
