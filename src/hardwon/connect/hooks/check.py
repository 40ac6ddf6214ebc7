"""The user's check command, whose exit status is an episode's outcome."""

from __future__ import annotations

import os
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from hardwon.errors import ConfigError

_NOT_RUN = (126, 127)  # a shell's statuses for a program that it cannot start
_KEPT = 2**20  # bytes from the end of the output


def run_check(command: str, folder: Path, seconds: float) -> tuple[bool, str]:
    """Whether it passed, and its output. A check that gave no verdict raises, and so fails no episode."""
    # A file, since a server that the check leaves running would hold a pipe open.
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            command,
            shell=True,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            status = process.wait(seconds)
        except BaseException as error:
            _kill(process)
            if isinstance(error, subprocess.TimeoutExpired):
                raise ConfigError(
                    f"the check was stopped after {seconds:g} s: choose a quicker one"
                ) from None
            raise
        output.seek(max(0, output.seek(0, os.SEEK_END) - _KEPT))
        text = output.read().decode(errors="replace").strip()
    if status in _NOT_RUN:
        raise ConfigError(f"the check could not be run, so correct HARDWON_CHECK: {text[-200:]}")
    return status == 0, f"Exit code {status}\n{text}".strip() if status else text


def _kill(process: subprocess.Popen[bytes]) -> None:
    if hasattr(os, "killpg"):
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()
