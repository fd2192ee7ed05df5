import pytest

from stairwise.errors import InputError
from stairwise.jobs import UNFINISHED, is_finished, output_folder


def run(folder, job="a", force=False, fail=False, sources=()):
    """Returns what the job found in its folder."""
    with output_folder(folder, job, marker="done", force=force, sources=sources):
        found = sorted(path.name for path in folder.glob("[a-z]*"))
        (folder / "half").touch()
        if fail:
            raise KeyboardInterrupt
        (folder / "done").touch()
    return found


def test_only_the_same_job_carries_on(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, fail=True)
    assert not is_finished(tmp_path)
    with pytest.raises(InputError, match="different command"):
        run(tmp_path, job="b")
    assert run(tmp_path, force=True) == ["half"]
    assert is_finished(tmp_path)


def test_finished_output_needs_force(tmp_path):
    run(tmp_path)
    with pytest.raises(InputError, match="--force"):
        run(tmp_path)
    assert run(tmp_path, force=True) == []


def test_force_spares_other_folders_and_inputs(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(InputError, match="never replaced"):
        run(tmp_path, force=True)
    for out in (tmp_path, tmp_path / "data" / "inner"):
        with pytest.raises(InputError, match="overlaps"):
            run(out, force=True, sources=[tmp_path / "data"])
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_two_runs_cannot_share_a_folder(tmp_path):
    with output_folder(tmp_path, "a", marker="done", force=False), pytest.raises(InputError, match="another run"):
        run(tmp_path)


def test_a_damaged_note_is_another_jobs(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, fail=True)
    (tmp_path / UNFINISHED).write_bytes(b'{"vers')
    with pytest.raises(InputError, match="--force"):
        run(tmp_path)
    assert run(tmp_path, force=True) == []
