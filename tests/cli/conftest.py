import json
import subprocess
import sys

import pytest


class Hardwon:
    """The command, in a process of its own."""

    def start(self, *args, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        return subprocess.Popen([sys.executable, "-m", "hardwon", *map(str, args)], **pipes | options)

    def __call__(self, *args, status=0):
        with self.start(*args) as process:
            stdout, stderr = process.communicate(timeout=300)
        assert process.returncode == status, stderr
        assert "Traceback" not in stderr
        return subprocess.CompletedProcess(args, status, stdout, stderr)

    def json(self, *args, status=0):
        return json.loads(self(*args, "--json", status=status).stdout)


@pytest.fixture
def hardwon():
    return Hardwon()
