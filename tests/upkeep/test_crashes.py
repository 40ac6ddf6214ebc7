import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

HARNESS = Path(__file__).parents[1] / "crashes.py"


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
@pytest.mark.parametrize("kills", [7, pytest.param(200, marks=pytest.mark.heavy)])
def test_writers_that_are_killed_inside_their_writes_lose_nothing(kills):
    done = subprocess.run([sys.executable, HARNESS, str(kills)], capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    inside = [counts["inside"] for counts in json.loads(done.stdout).values()]
    assert len(inside) == 7 and min(inside) >= kills // 7 and sum(inside) >= kills
