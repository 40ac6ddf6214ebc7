"""The pages of the manual, their blocks of code, and the commands in those.

A fence says what its block is, and so how it is tested:

    python, sh         runs, after the blocks above it and in the same folder
    sh unrun           cannot run here, and is held to each program's parser
    ANY title=NAME     a file, which a later block or a real reader must use
    text               part of what the block above it printed
    text diagram       a drawing
"""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


@dataclass
class Block:
    page: Path
    line: int
    fence: str
    code: str

    @property
    def file(self):
        return self.fence.partition(" title=")[2]

    def __str__(self):
        return f"{self.page.name}:{self.line}"


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))


def blocks(*pages):
    """Indented code and HTML are among them, so that neither is a way round the tests."""
    return [
        Block(page, token.map[0] + 1, token.info.strip(), token.content)
        for page in pages
        for token in tokens(page)
        if token.type in ("fence", "code_block", "html_block")
    ]


def commands(block):
    """The words of each program that a shell block would start. None is started, as the path is empty."""
    record = f"{sys.executable} -I -S -c 'import json, sys; print(json.dumps(sys.argv[1:]))'"
    script = f'exec 3>&1 >/dev/null; PATH=/none; command_not_found_handle() {{ {record} "$@" >&3; }}\n'
    done = subprocess.run([shutil.which("bash"), "-ec", script + block.code], capture_output=True, text=True)
    assert done.returncode == 0, f"{block}: {done.stderr}"
    return [json.loads(line) for line in done.stdout.splitlines()]


def parse(command, words):
    """Hold words to a click command, and run nothing. A path need not exist."""
    context = command.context_class(command, **command.context_settings)
    given, rest, _ = command.make_parser(context).parse_args(list(words))
    if rest and hasattr(command, "get_command"):
        subcommand = command.get_command(context, rest[0])
        assert subcommand, f"no command {rest[0]!r}"
        return parse(subcommand, rest[1:])
    assert not rest, f"{command.name} does not take {rest}"
    for parameter in command.params:
        value = given.get(parameter.name)
        assert isinstance(value, str | list | tuple) or not parameter.required, f"{parameter.name} is missing"
        if isinstance(value, str) and parameter.type.name not in ("path", "file", "directory"):
            parameter.type.convert(value, parameter, context)
    return None
