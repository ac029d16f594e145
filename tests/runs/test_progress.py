"""What a long stage says while it runs."""

from processes import wait_for

from pcct_ray.cli.console import ConsoleProgress
from pcct_ray.runs import progress as module
from pcct_ray.runs.progress import StageClock, track


def test_the_time_left_leaves_out_an_earlier_runs_work_and_the_loading(monkeypatch):
    now, done = 0, 0.5
    monkeypatch.setattr(module.time, "monotonic", lambda: now)
    clock = StageClock()
    clock.follow(lambda: done)
    now = 30
    assert clock.status() == "30 s so far"
    now, done = 300, 0.6
    assert clock.status() == "60% done"
    now, done = 360, 0.7
    assert clock.status() == "70% done, about 3 min left"


def test_with_no_terminal_a_stage_goes_on_printing_until_it_ends(monkeypatch, tmp_path):
    monkeypatch.setattr(module, "SECONDS_BETWEEN_UPDATES", 0.01)
    log, progress, done = tmp_path / "log", ConsoleProgress(), 0
    with log.open("w") as progress.stream, progress.stage("teach", "Teaching"):
        track(lambda: done)
        wait_for(lambda: "so far" in log.read_text(), seconds=30)
        done = 0.25
        wait_for(lambda: "25% done" in log.read_text(), seconds=30)
    assert log.read_text().startswith("Teaching ...\n  ")
