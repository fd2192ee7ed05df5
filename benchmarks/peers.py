"""Other tools, each installed from PyPI into an environment of its own."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
PEERS = {
    "lerobot": ("3.12", ["lerobot[dataset,training,diffusion]==0.7.1"]),
    # With Stairwise beside it, so that its policies can be tried in the simulator.
    "lerobot-sim": ("3.12", ["lerobot[dataset,training,diffusion]==0.7.1", "--editable", f"{HERE.parent}[sim,robot]"]),
    "metaworld": ("3.11", ["metaworld==3.1.2", "packaging"]),
    # It pins numpy below 2, and imports typing-extensions without requiring it.
    "openpi": ("3.11", ["openpi-client==0.1.2", "typing-extensions"]),
    "piper": ("3.11", ["piper-tts==1.3.0"]),
    # AGPL-licensed, so it is never a dependency.
    "ultralytics": ("3.12", ["ultralytics==8.4.190"]),
}


def python_of(peer):
    """The peer's interpreter, installed on first use."""
    version, packages = PEERS[peer]
    folder = Path(os.environ.get("STAIRWISE_PEERS", HERE / ".peers")) / peer
    done = folder / "installed.json"
    if not done.exists() or json.loads(done.read_text()) != packages:
        uv = [sys.executable, "-m", "uv", "--quiet", "--system-certs"]
        subprocess.run([*uv, "venv", "--allow-existing", "--python", _interpreter(version), folder], check=True)
        subprocess.run([*uv, "pip", "install", "--python", folder, *packages], check=True)
        done.write_text(json.dumps(packages))
    return folder / "bin" / "python"


def run_script(python, script, *arguments, **environment):
    """Run one of `scripts/` in a fresh process, and return the JSON on its last line."""
    command = [python, HERE / "scripts" / script, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{script} failed:\n{done.stderr[-3000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def _interpreter(version):
    """pyenv keeps versions off the PATH, where uv would look. Given only a number, uv finds or fetches one."""
    if shutil.which("pyenv"):
        found = subprocess.run(["pyenv", "prefix", version], capture_output=True, text=True)
        if found.returncode == 0:
            return str(Path(found.stdout.strip()) / "bin" / "python")
    return version


if __name__ == "__main__":
    print(python_of(sys.argv[1]).absolute())
