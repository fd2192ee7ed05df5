import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

from stairwise.deploy.policies import open_policy
from stairwise.errors import InputError


def test_a_tiny_act_gives_lerobots_own_actions_here_and_served(lerobot_sim, tmp_path):
    command = [lerobot_sim, Path(__file__).with_name("act_with_lerobot.py"), tmp_path]
    got = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()[-1])
    assert np.shape(got["chunks"]["ours"]) == (40, 4) and np.shape(got["whole"]) == (24, 4)
    for case in ("chunks", "ensembled"):
        assert got[case]["ours"] == got[case]["lerobot"]
    assert got["whole"][:20] == got["chunks"]["lerobot"][:20]
    assert got["description"]["observation"]["observation.images.front"] == {"shape": [32, 48, 3], "dtype": "uint8"}
    assert got["trials"] == ["my-act"] and got["shares_weights"]


def test_a_checkpoint_without_its_normalisation_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"type": "act"}')
    with pytest.raises(InputError, match=r"has no policy_preprocessor\.json"):
        open_policy(tmp_path)
