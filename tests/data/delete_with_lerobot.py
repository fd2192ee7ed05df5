"""Run by LeRobot's own interpreter: deletes episodes 0 and 2 of each dataset in place, with its editing command."""

import sys

from lerobot.scripts.lerobot_edit_dataset import main

for root in sys.argv[1:]:
    place = ["--repo_id=local/test", f"--root={root}", f"--new_root={root}"]
    sys.argv = ["edit", *place, "--operation.type=delete_episodes", "--operation.episode_indices=[0,2]"]
    main()
