import pytest

from hardwon import ToolCall
from hardwon.text import actions


@pytest.mark.parametrize(
    ("words", "line"),
    [
        (["bash", "-lc", "make test"], "make test"),
        (["/bin/zsh", "-l", "-c", "make test"], "make test"),
        (["pwsh.exe", "-NoProfile", "-Command", "make test"], "make test"),
        (["bash", "deploy.sh", "staging"], "bash deploy.sh staging"),
        (["./deploy.sh", "-c", "staging"], "./deploy.sh -c staging"),
        (["publish", "-c", "staging"], "publish -c staging"),
    ],
)
def test_only_a_shell_that_is_given_a_script_is_unwrapped(words, line):
    assert actions.command(ToolCall("shell", {"command": words})) == line


def test_a_script_is_not_judged_by_its_last_argument():
    assert not actions.only_reads(ToolCall("shell", {"command": ["./wipe.sh", "--force", "logs"]}))


@pytest.mark.parametrize(
    "action",
    ["ls -la", "cd src && git status", "grep x a 2>/dev/null | head", ToolCall("getOrder", {"id": 1})],
)
def test_looking_is_told_from_changing(action):
    assert actions.only_reads(action)


@pytest.mark.parametrize(
    "action",
    ["", "echo x > a", "mkdir logs", "env A=1 make", "go get x", ToolCall("bash", {"command": "rm a"})],
)
def test_changing_is_not_taken_for_looking(action):
    assert not actions.only_reads(action)
