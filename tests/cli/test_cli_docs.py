import re
from pathlib import Path

import click
import pytest

from hardwon.cli import COMMANDS, main
from hardwon.transfer import import_files

DOCS = Path(__file__).parents[2] / "docs"
INTRODUCTION, *SECTIONS = (DOCS / "cli.md").read_text().split("\n## ")


def documentation(name):
    """What all commands share, the command's own section, and the pages that this hands over to."""
    [section] = [section for section in SECTIONS if re.match(rf"`hardwon {name}\b", section)]
    pages = re.findall(r"see \[[^]]+\]\(([\w-]+\.md)", section)
    return "\n".join([INTRODUCTION, section, *((DOCS / page).read_text() for page in pages)])


def spellings(command, path):
    yield path
    for option in command.params:
        if isinstance(option, click.Option) and not option.hidden:
            yield from option.opts
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from spellings(subcommand, f"{path} {name}")


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_option_is_documented(name):
    text, command = documentation(name), main.get_command(click.Context(main), name)

    missing = [
        s for s in spellings(command, f"hardwon {name}") if not re.search(rf"(?<![\w-]){s}(?![\w-])", text)
    ]

    assert missing == []


def test_the_example_of_an_export_imports(memory, tmp_path):
    [example] = re.findall(r"```json\n(.*?)```", documentation("export"), re.DOTALL)
    (tmp_path / "example.jsonl").write_text(example)

    [result] = import_files(memory, [tmp_path / "example.jsonl"])

    assert (result.error, result.added) == (None, 1)
