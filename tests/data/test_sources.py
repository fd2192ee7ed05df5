import pytest

from stairwise.data.sources import open_dataset
from stairwise.errors import InputError
from tests.helpers import stairwise, write_dataset


def test_a_hub_id_is_read_from_the_hubs_cache_and_tagged_outside_it(tmp_path):
    repository, revision = tmp_path / "hf/hub/datasets--someone--cubes", "a" * 40
    write_dataset(repository / "snapshots" / revision)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(revision)
    (tmp_path / "tags.csv").write_text("episode,lamp\n0-2,on")
    offline = {"HF_HOME": str(tmp_path / "hf"), "HF_HUB_OFFLINE": "1", "XDG_DATA_HOME": str(tmp_path / "own")}
    assert "own" in stairwise("tag", "someone/cubes", "--csv", tmp_path / "tags.csv", "--json", **offline)["file"]
    assert stairwise("inspect", "someone/cubes", "--json", **offline)["factors"] == {"lamp": {"on": 3}}
    assert "Hugging Face Hub" in stairwise("inspect", "someone/spheres", status=2, **offline)


def test_a_hub_id_finds_what_lerobot_recorded(tmp_path):
    write_dataset(tmp_path / "someone/cubes", 2)
    found = stairwise("inspect", "someone/cubes", "--json", HF_LEROBOT_HOME=str(tmp_path), HF_HUB_OFFLINE="1")
    assert found["episodes"] == 2


def test_lerobots_own_downloads_and_time_stamped_names(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_LEROBOT_HOME", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    repository = tmp_path / "hub/datasets--someone--cubes"
    write_dataset(repository / "snapshots" / ("a" * 40), 1)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("a" * 40)
    assert len(open_dataset("someone/cubes").episodes) == 1
    (tmp_path / "someone/cups_20260130_101500").mkdir(parents=True)
    with pytest.raises(InputError, match="Give one of: someone/cups_20260130_101500"):
        open_dataset("someone/cups")
