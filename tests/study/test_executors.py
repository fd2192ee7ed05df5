import json
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stairwise.errors import InputError
from stairwise.jobs import is_finished, sole_writer
from stairwise.study import on_ray
from stairwise.study.executors import pending, run_jobs
from tests.study.toy_jobs import Idle, Toy, started, starts, until

ALONE = {"threads": "1", "cores": 1, "quiet": True}


def finish(job, work):
    job.folder(work).mkdir(exist_ok=True)
    (job.folder(work) / "output").write_text("earlier")


def times(work):
    return {row["job"]: row for row in map(json.loads, (work / "times.jsonl").read_text().splitlines())}


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@given(st.data())
def test_pending_is_what_unfinished_jobs_reach_with_needs_first(tmp_path_factory, data):
    work, jobs = tmp_path_factory.mktemp("work"), [Toy("0")]
    some = lambda: data.draw(st.lists(st.sampled_from(jobs), max_size=3))  # noqa: E731
    for number in range(1, 7):
        jobs.append(Toy(str(number), tuple(some())))
    asked, done = some(), set(some())
    for job in done:
        finish(job, work)
    wanted = set(asked) - done
    for job in reversed(jobs):
        if job in wanted:
            wanted |= set(job.needs) - done
    found = pending(iter(asked), work)
    assert len(found) == len(wanted) and set(found) == wanted
    assert all(found.index(need) < found.index(job) for job in found for need in job.needs if need in wanted)


def test_jobs_run_in_order_once_each_in_a_process_apart(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    old = Toy("old", (Toy("unwanted"),))
    finish(old, tmp_path)
    shared = Toy("shared", (old,))
    jobs = [Toy("first", (shared,)), Toy("free"), Toy("last", (shared,))]
    assert run_jobs(jobs, tmp_path, workers=1) == {}
    assert started(tmp_path) == ["shared", "first", "free", "last"]
    assert jobs[2].output(tmp_path) == "last(shared(earlier))"
    assert len({start["pid"] for start in starts(tmp_path)} - {psutil.Process().pid}) == 1
    assert all(start["seen"] == ALONE for start in starts(tmp_path))
    assert list(times(tmp_path)) == [f"toy {name}" for name in started(tmp_path)]
    assert all(0 <= row["cpu_seconds"] <= row["wall_seconds"] + 0.05 for row in times(tmp_path).values())
    lines = capsys.readouterr().err.splitlines()
    assert lines[0].startswith("toy shared: done in") and "3 left, about" in lines[0] and lines[3].endswith("0 left.")
    assert run_jobs(jobs, tmp_path) == {} and len(started(tmp_path)) == 4
    assert not list((tmp_path / "logs").iterdir())


def test_a_failure_takes_only_those_that_need_it_and_the_next_run_carries_on(tmp_path):
    bad = Toy("bad", mishaps=("raise",))
    child = Toy("child", (bad,))
    grandchild, idle = Toy("grandchild", (child,)), Idle("idle")
    failures = run_jobs([grandchild, idle, Toy("good")], tmp_path, workers=1)
    assert set(failures) == {bad, child, grandchild, idle} and started(tmp_path) == ["bad", "good"]
    assert failures[child] == failures[grandchild] == "It needs toy bad, which failed."
    assert "no finished output" in failures[idle]
    (log,) = (tmp_path / "logs").glob("toy-bad-*")
    assert failures[bad] == f"ZeroDivisionError: no luck at all (log: {log})"
    assert "Traceback" in log.read_text() and "in suffer" in log.read_text()
    assert run_jobs([bad], tmp_path) == {} and (tmp_path / "bad/try-1").exists()


def test_a_killed_worker_is_tried_again_and_disturbs_no_other(tmp_path):
    bystander = Toy("bystander", mishaps=("unlucky/output",))
    doomed, unlucky = Toy("doomed", mishaps=("die",) * 3), Toy("unlucky", mishaps=("die",))
    failures = run_jobs([bystander, doomed, unlucky], tmp_path, workers=2)
    assert list(failures) == [doomed] and "died 3 times (signal 9)" in failures[doomed]
    assert sorted(started(tmp_path)) == ["bystander", *["doomed"] * 3, *["unlucky"] * 2]
    assert {job: row["tries"] for job, row in times(tmp_path).items()} == {"toy unlucky": 2, "toy bystander": 1}


def test_a_folder_that_another_run_holds_is_waited_for_without_holding_a_core(tmp_path):
    theirs, dropped, free = Toy("theirs"), Toy("dropped"), Toy("free")
    with ThreadPoolExecutor(1) as thread:
        with sole_writer(theirs.folder(tmp_path)), sole_writer(dropped.folder(tmp_path)):
            run = thread.submit(run_jobs, [theirs, dropped, free], tmp_path, workers=1)
            until(lambda: is_finished(free.folder(tmp_path)))
            assert not run.done()
            finish(theirs, tmp_path)
        assert run.result(120) == {}
    assert started(tmp_path) == ["free", "dropped"] and theirs.output(tmp_path) == "earlier"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_workers_end_with_their_parent(tmp_path, stop):
    script = f"""
from pathlib import Path
from stairwise.study.executors import run_jobs
from tests.study.toy_jobs import Toy
run_jobs([Toy("slow", mishaps=("never",)), Toy("next")], Path({str(tmp_path)!r}), workers=1)
"""
    parent = subprocess.Popen([sys.executable, "-c", script], cwd=Path(__file__).parents[2], stderr=subprocess.DEVNULL)
    until(lambda: started(tmp_path))
    parent.send_signal(stop)
    assert parent.wait(10) == -stop
    until(lambda: is_gone(starts(tmp_path)[0]["pid"]), 10)
    assert started(tmp_path) == ["slow"] and not is_finished(tmp_path / "slow")


def test_bad_arguments_are_refused(tmp_path):
    with pytest.raises(InputError, match="1 or more"):
        run_jobs([Toy("a")], tmp_path, workers=0)
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="is a file"):
        run_jobs([Toy("a")], tmp_path / "file")


def test_on_a_loopback_ray(tmp_path, monkeypatch):
    """One test, since starting Ray is what takes the time."""
    before = set(psutil.Process().children(recursive=True))
    with on_ray.local_ray(2) as address:
        order = [Toy("first", (Toy("shared", gpu=True),)), Toy("last", (Toy("shared", gpu=True),))]
        assert run_jobs(order, tmp_path / "order", workers=1, ray=address) == {}
        assert started(tmp_path / "order") == ["shared", "first", "last"]
        assert order[1].output(tmp_path / "order") == "last(shared())"
        assert all(start["seen"] == ALONE for start in starts(tmp_path / "order"))

        bystander = Toy("bystander", mishaps=("unlucky/output",))
        unlucky, bad = Toy("unlucky", mishaps=("kill parent",)), Toy("bad", mishaps=("raise",))
        child = Toy("child", (bad,))
        failures = run_jobs([bystander, unlucky, child], tmp_path, ray=address)
        assert list(failures) == [bad, child] and failures[bad].startswith("ZeroDivisionError: no luck")
        assert sorted(started(tmp_path)) == ["bad", "bystander", "unlucky", "unlucky"]
        assert {job: row["tries"] for job, row in times(tmp_path).items()} == {"toy unlucky": 2, "toy bystander": 1}

        # A probe that is never written looks to a node like one on another machine's disk.
        monkeypatch.setattr(on_ray, "write_text", lambda path, text: None)
        monkeypatch.setattr(on_ray, "PROBE_SECONDS", 0)
        with pytest.raises(InputError, match=r"cannot be seen from the Ray nodes at 127\.0\.0\.1"):
            run_jobs([bad], tmp_path, ray=address)
        with pytest.raises(InputError, match="already running"):
            run_jobs([bad], tmp_path, ray="local")

        hosts, commands = set(), []
        for process in set(psutil.Process().children(recursive=True)) - before:
            with suppress(psutil.NoSuchProcess):
                commands += process.cmdline()[:3]
                hosts |= {end.ip for link in process.net_connections() for end in (link.laddr, link.raddr) if end}
        assert {host.removeprefix("::ffff:") for host in hosts} - {"::1"} == {"127.0.0.1"}
        assert any(part.endswith("raylet") for part in commands)
        assert not any(part.endswith("dashboard.py") for part in commands)
    assert not list(tmp_path.glob(".probe-*"))


def test_a_wrong_ray_address_is_refused_at_once(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for address, cause in {f"127.0.0.1:{deaf.getsockname()[1]}": "refused", "6379": "HOST:PORT"}.items():
            with pytest.raises(InputError, match=f"Cannot use Ray at .*{cause}"):
                run_jobs([Toy("a")], tmp_path, ray=address)
