"""Unpack the ALFWorld games and compare the arms on them. Runs are saved in results/ as they finish.

Usage: python benchmarks/alfworld_arms.py [SPLIT] [options of hardwon eval]
"""

import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared/data/alfworld"

if __name__ == "__main__":
    split, *options = sys.argv[1:] or ["valid_unseen"]
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(DATA / f"{split}.tar.xz") as archive:
            archive.extractall(folder, filter="data")
        command = [
            *(sys.executable, "-m", "hardwon", "eval", "alfworld", "--data", folder, "--split", split),
            *("--experience", str(DATA / "train_expert_trajectories.jsonl.gz")),
            *("--arms", "off,static,adaptive", "--jobs", str(os.cpu_count() or 1)),
            *("--out", str(ROOT / "results" / f"alfworld-{split}"), *options),
        ]
        sys.exit(subprocess.run(command, check=False).returncode)
