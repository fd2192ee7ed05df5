from importlib.metadata import EntryPoint

import pytest

from stairwise.errors import InputError
from stairwise.sim import TASKS


@pytest.mark.parametrize(("value", "cause"), [("no_such_lab:Touch", "cannot be loaded"), ("math:pi", "not a subclass")])
def test_a_broken_entry_point_is_named_and_stops_nobody_else(value, cause, monkeypatch):
    monkeypatch.setitem(TASKS.added, "touch", EntryPoint("touch", value, "stairwise.tasks"))
    assert "touch" in TASKS and TASKS["press"].max_steps
    with pytest.raises(InputError, match=f"{value}.*{cause}"):
        TASKS["touch"]
