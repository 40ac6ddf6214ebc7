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


@pytest.mark.parametrize(
    ("line", "reads"),
    [
        ("grep -E 'a|b' f", True),
        ('grep "a > b; c" f  # then rm f', True),
        ("source .venv/bin/activate && LC_ALL=C sudo cat f", True),
        ("bash -c 'git log | head'", True),
        ("cat <?>/notes", True),  # a hint has masked the folder
        ("search flights", True),
        (".venv/bin/pip3.12 list && kubectl logs web && pm2 status", True),
        ("build search", False),
        ("./deploy.sh logs", False),
        ("make help", False),
        ("python list", False),
        ("truncate log", False),
        ("git rm log", False),
        ("terraform get", False),
        ("source setup.sh", False),
        ('echo "$(rm f)"', False),
        ("ls & rm f", False),
        ("cat f > 'my copy'", False),
        ("find . -name '*.o' -execdir rm {} +", False),
        ("git diff --output=changes.patch", False),
    ],
)
def test_a_line_only_reads_if_each_of_its_commands_does(line, reads):
    assert actions.only_reads(line) == actions.only_reads(ToolCall("Bash", {"command": line})) == reads


@pytest.mark.parametrize(
    "other",
    [
        " make\n",
        ToolCall("Bash", {"description": "Build it again", "command": "make", "timeout": 5}),
        ToolCall("exec_command", {"cmd": "make", "yield_time_ms": 1000, "max_output_tokens": 200}),
        ToolCall("shell", {"command": ["bash", "-lc", "make"]}),
    ],
)
def test_a_command_is_one_action_however_it_is_described_or_sent(other):
    one = ToolCall("Bash", {"command": "make", "description": "Build"})
    assert actions.identity(one) == actions.identity(other)
    assert actions.same(one, other)


@pytest.mark.parametrize(
    ("name", "one", "other"),
    [
        ("exec_command", {"cmd": "make all", "workdir": "a"}, {"cmd": "make all", "workdir": "b"}),
        ("ssh", {"command": "make all", "host": "a"}, {"command": "make all", "host": "b"}),
        ("create_issue", {"description": "a"}, {"description": "b"}),
        ("issues", {"command": "create", "description": "a"}, {"command": "create", "description": "b"}),
        ("search", {"query": "a"}, {"query": "a", "page": 2}),
    ],
)
def test_an_argument_that_bears_on_the_result_makes_another_action(name, one, other):
    one, other = ToolCall(name, one), ToolCall(name, other)
    assert actions.identity(one) != actions.identity(other)
    assert not actions.same(one, other)


def test_a_command_that_names_no_folder_may_have_run_in_any():
    assert actions.same("make all", ToolCall("exec_command", {"cmd": "make all", "workdir": "a"}))
    assert not actions.same(*(ToolCall(name, {"command": "make all"}) for name in ("on_staging", "on_live")))
