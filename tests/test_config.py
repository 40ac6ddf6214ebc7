import shutil
import subprocess
from pathlib import Path

import pytest

from hardwon import Config, ConfigError, Memory
from hardwon.config import default_store


@pytest.fixture(autouse=True)
def no_variables(clean_surroundings, monkeypatch):
    monkeypatch.delenv("HARDWON_FSYNC")


def git(*arguments):
    if not shutil.which("git"):
        pytest.skip("needs git")
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false"]
    return subprocess.run([*command, *arguments], check=True, capture_output=True, text=True).stdout


@pytest.fixture
def repository(tmp_path, monkeypatch):
    root = tmp_path / "repository"
    git("init", root)
    (root / "src").mkdir()
    monkeypatch.chdir(root / "src")
    return root


def test_outside_a_repository_the_store_is_in_the_working_folder(tmp_path):
    Memory().close()
    assert (tmp_path / ".hardwon" / "memory.db").is_file()


def test_in_a_repository_the_store_is_at_the_root_and_git_ignores_it(repository):
    with Memory():
        assert (repository / ".hardwon" / "memory.db").is_file()
        assert git("status", "--porcelain") == ""


def test_worktrees_share_one_store(repository, tmp_path, monkeypatch):
    git("commit", "--allow-empty", "-m", "start")
    git("worktree", "add", tmp_path / "branch")
    monkeypatch.chdir(tmp_path / "branch")
    assert default_store() == repository / ".hardwon" / "memory.db"


def test_a_checkout_whose_git_folder_is_elsewhere_has_its_own_store(tmp_path, monkeypatch):
    git("init", "--separate-git-dir", "elsewhere", "module")
    monkeypatch.chdir("module")
    assert default_store() == tmp_path / "module" / ".hardwon" / "memory.db"


def test_a_named_store_opens_even_if_the_working_folder_is_gone(tmp_path, path, monkeypatch):
    (tmp_path / "gone").mkdir()
    monkeypatch.chdir("gone")
    (tmp_path / "gone").rmdir()
    Memory(path).close()
    with pytest.raises(ConfigError, match="working folder"):
        Memory()


def test_an_argument_beats_a_variable_which_beats_the_file(tmp_path, monkeypatch):
    def opened(*arguments):
        Memory(*arguments).close()
        [store] = tmp_path.glob("*.db")
        store.unlink()
        return store.name

    Path("hardwon.toml").write_text('store = "file.db"\ncooldown = 5\ntoken_budget = 50')
    assert opened() == "file.db"
    monkeypatch.setenv("HARDWON_STORE", "variable.db")
    monkeypatch.setenv("HARDWON_COOLDOWN", "7")
    monkeypatch.setenv("HARDWON_REEMBED", "1")
    assert (opened(), opened("argument.db")) == ("variable.db", "argument.db")
    assert Config.load() == Config(store="variable.db", cooldown=7, token_budget=50, reembed=True)


def test_the_file_is_looked_for_up_to_the_root_and_its_paths_start_there(repository, tmp_path):
    (tmp_path / "hardwon.toml").write_text("cooldown = 9")
    assert Config.load() == Config()
    (repository / "hardwon.toml").write_text('store = "data/memory.db"')
    assert Config.load().store == str(repository / "data" / "memory.db")


@pytest.mark.parametrize(
    "line",
    [
        'store = "postgresql:///main"',
        'store = "../outside.db"',
        'store = "~/outside.db"',
        'store = "link/outside.db"',
        'embedder = "someone/model"',
        'model = "openai:any@https://elsewhere.test/v1"',
        'strategy_model = "local:."',
        "token_cap = 2_000_000",
    ],
)
def test_a_file_cannot_reach_outside_its_folder_until_it_is_trusted(repository, tmp_path, monkeypatch, line):
    (repository / "link").symlink_to(tmp_path)
    (repository / "hardwon.toml").write_text(line)
    with pytest.raises(ConfigError, match="to trust it, set HARDWON_CONFIG="):
        Config.load()
    monkeypatch.setenv("HARDWON_CONFIG", str(repository / "hardwon.toml"))
    assert Config.load() != Config()


def test_an_untrusted_file_may_lower_the_caps():
    Path("hardwon.toml").write_text("token_cap = 5000\ncost_cap = 0.5")
    assert Config.load() == Config(token_cap=5000, cost_cap=0.5)


def test_a_local_models_folder_is_relative_to_the_file_that_names_it(tmp_path, monkeypatch):
    (tmp_path / "project" / "writer").mkdir(parents=True)
    Path("project/hardwon.toml").write_text('model = "local:maker/model"\nstrategy_model = "local:writer"')
    monkeypatch.setenv("HARDWON_CONFIG", "project/hardwon.toml")
    assert Config.load() == Config(
        model="local:maker/model", strategy_model=f"local:{tmp_path / 'project/writer'}"
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-8"])
def test_a_file_saved_on_windows_is_read(encoding):
    Path("hardwon.toml").write_text("cooldown = 4\r\n", encoding, newline="")
    assert Config.load().cooldown == 4


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (b"exclude_path = ['.env']", "did you mean 'exclude_paths'"),
        (b"[hardwon]\nshadow = true", "take out that heading"),
        (b"[tool.hardwon]\nexclude_paths = ['.env']", "take out that heading"),
        (b"exclude = ['.env']", "did you mean 'exclude_paths' or"),
        (b"cooldown = ", "not valid TOML"),
        (b"\xff\x00", "save the file as UTF-8"),
        (b"cooldown = 'soon'", "cooldown is 'soon'"),
        (b"holdout = 2", "from 0 to 1"),
        (b"retrieval = 'fast'", "'adaptive' or 'static'"),
        (b"store = 5", "store is 5"),
        (b'store = "a\\u0000"', "must be a path"),
    ],
)
def test_a_bad_file_gets_one_line_with_its_name_and_the_cause(content, why):
    Path("hardwon.toml").write_bytes(content)
    with pytest.raises(ConfigError, match=rf"^.*hardwon\.toml: .*{why}.*$"):
        Memory()


@pytest.mark.parametrize(
    ("variable", "value", "named"),
    [("HARDWON_HOLDOUT", "half", "HARDWON_HOLDOUT"), ("HARDWON_CONFIG", "absent.toml", "absent.toml")],
)
def test_a_bad_variable_is_named(monkeypatch, variable, value, named):
    monkeypatch.setenv(variable, value)
    with pytest.raises(ConfigError, match=named):
        Memory()


@pytest.mark.parametrize(
    "setting",
    [
        {"token_budget": 0},
        {"min_relevance": float("nan")},
        {"cooldown": True},
        {"max_text_chars": 2000.5},
        {"busy_timeout": "1"},
        {"reembed": "no"},
        {"model": 5},
        {"strategy_model": " "},
        {"model_timeout": 0},
        {"token_cap": None},
        {"cost_cap": -0.5},
        {"reminders": "often"},
        {"reminder_window": 0},
        {"reminder_interval": 1.5},
        {"background": "yes"},
        {"strategy": "best"},
        {"strategy_k": 0},
    ],
)
def test_a_bad_setting_is_refused(setting):
    with pytest.raises(ConfigError, match=next(iter(setting))):
        Config(**setting)
