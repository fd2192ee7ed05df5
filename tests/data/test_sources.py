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
