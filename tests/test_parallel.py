import subprocess
import sys

import pytest

from stairwise.parallel import in_threads


def test_results_keep_their_order_and_run_only_a_little_ahead():
    taken = []
    results = in_threads(lambda n: n * n, (taken.append(n) or n for n in range(100)), ahead=3)
    assert next(results) == 0 and len(taken) == 4
    assert list(results) == [n * n for n in range(1, 100)]


@pytest.mark.parametrize(
    ("first", "ending"),
    [("1 / 0", "ZeroDivisionError"), ("import os; os.kill(os.getppid(), 2)", "KeyboardInterrupt")],
)
def test_an_error_or_ctrl_c_does_not_wait_for_the_other_work(first, ending):
    work = [first, *["import time; time.sleep(600)"] * 3]
    code = f"from stairwise.parallel import in_processes; list(in_processes(exec, {work}, workers=2))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert done.stderr.splitlines()[-1].startswith(ending)
