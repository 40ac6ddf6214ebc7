"""A model whose replies come from any agent that can run a command, through a folder of mailboxes."""

import secrets
import shlex
import time
from pathlib import Path

from hardwon import ModelReply, ModelRequest
from hardwon.models.adapter import Adapter

OVER = "That was the last prompt. Stop here."
_POLL = 0.2  # seconds
_ANSWER = """#!/bin/sh
cd {boxes}/"$1" || exit
touch taken
if [ $# -gt 1 ]; then rm prompt && printf %s "$2" >new && mv new reply; fi
while [ ! -e prompt ]; do sleep 0.1; done
cat prompt
"""


def prepare(folder: Path) -> None:
    """Write FOLDER/answer. `answer TOKEN` prints a prompt, and `answer TOKEN REPLY` prints the next."""
    (folder / "boxes").mkdir(parents=True, exist_ok=True)
    (folder / "answer").write_text(_ANSWER.format(boxes=shlex.quote(str(folder / "boxes"))))
    (folder / "answer").chmod(0o755)


def waiting(folder: Path) -> list[str]:
    """The tokens that no agent has taken up, oldest first."""
    boxes = sorted((folder / "boxes").iterdir(), key=lambda box: box.stat().st_mtime)
    return [box.name for box in boxes if not (box / "taken").exists()]


def close(box: Path) -> None:
    if box.exists():
        _post(box, OVER)


class Relay(Adapter):
    """One agent's mailbox, which is made at the first prompt. Its token says nothing of what is asked."""

    name = "relay"

    def __init__(self, folder: Path) -> None:
        self.box = folder / "boxes" / secrets.token_hex(3)

    def complete(self, request: ModelRequest) -> ModelReply:
        self.box.mkdir(exist_ok=True)
        _post(self.box, f"{request.system}\n\n{request.prompt}")
        reply = self.box / "reply"
        while not reply.exists():
            time.sleep(_POLL)
        text = reply.read_text()
        reply.unlink()
        return ModelReply(text=text)

    def price(self, input_tokens: int, output_tokens: int) -> None:
        return None


def _post(box: Path, text: str) -> None:
    (box / "next").write_text(f"{text}\n")
    (box / "next").replace(box / "prompt")
