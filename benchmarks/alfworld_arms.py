"""Unpack the ALFWorld games and compare the arms on them. Runs are saved in results/ as they finish.

Usage: python benchmarks/alfworld_arms.py [SPLIT] [options of hardwon eval]
"""

import sys
import tempfile

from common import TRAJECTORIES, evaluate, unpack_games

if __name__ == "__main__":
    split, *options = sys.argv[1:] or ["valid_unseen"]
    with tempfile.TemporaryDirectory() as folder:
        unpack_games(split, folder)
        data = "--data", folder, "--split", split, "--experience", TRAJECTORIES
        evaluate("alfworld", f"alfworld-{split}", *data, "--arms", "off,static,adaptive", *options)
