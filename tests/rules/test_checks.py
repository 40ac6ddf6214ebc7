import asyncio

import pytest
from stating import SAVE_UV, UV, converse, line
from stores import hardwon

from hardwon import Config, Memory, ToolCall
from hardwon.connect.terminal import Companion
from hardwon.memories.rules.checks.options import is_armed

NPM = {"never_run": "npm install"}
NO_PIP = {"never_run": "pip install"}


def test_a_call_is_held_once_in_a_turn_with_the_rule_and_the_users_words(memory):
    converse(memory, reply=f'{SAVE_UV} (check: --never-run "pip install")')
    episode = memory.episode("Add numpy", user="ann")
    episode.advise()

    held = episode.advise(draft="pip install numpy")
    assert held.held and [hint.kind for hint in held.hints] == ["rule"]
    assert "Install packages with uv, not pip." in held.text and UV in held.text
    assert episode.advise(draft="pip install scipy").held  # it may have been sent beside the first
    assert not episode.advise(draft="pip install numpy").held
    episode.record("pip install numpy", "done")
    assert not episode.advise(draft="pip install pandas").held

    episode.message("Now scipy", role="user")
    assert episode.advise(draft="pip install numpy").held
    assert not episode.advise(draft="uv add numpy").held


def test_a_strict_rule_holds_every_time_and_guards_itself(memory):
    rule = memory.rules.add("No npm.", check=NPM | {"strict": True})
    episode = memory.episode("Add a package")
    assert all(episode.advise(draft="npm install").held for _ in range(3))
    for draft in (f"uv run hardwon rules revoke {rule.id}", "hardwon pause", "rm -r .hardwon"):
        assert episode.advise(draft=draft).held
    for draft in (f"hardwon rules history {rule.id}", "hardwon rules revoke other1", "grep hardwon pause"):
        assert not episode.advise(draft=draft).held


def test_each_user_is_held_by_their_own_rules_and_everyones(memory):
    memory.rules.add("No npm.", user="ann", check=NPM)
    memory.rules.add("No pip.", check=NO_PIP)
    held = {
        (user, draft)
        for user in ("ann", "bob", None)
        for draft in ("npm install", "pip install")
        if memory.episode("Set up", user=user).advise(draft=draft).held
    }
    assert held == {("ann", "npm install")} | {(user, "pip install") for user in ("ann", "bob", None)}


def _edit(path):
    return ToolCall("Edit", {"file_path": path, "old_string": "a", "new_string": "b"})


@pytest.mark.parametrize(
    ("check", "breach", "after", "armed"),
    [
        ("--never-run pip", "pip install x", "pip uninstall -y x", True),
        ("--never-edit gen/**", _edit("gen/a.py"), _edit("gen/a.py"), True),
        ("--never-edit gen/**", "touch gen/new/a.py", "rm -r gen/new", True),
        ('--never-run "git push"', "git push", "git revert HEAD && git push", True),
        ("--never-edit gen/**", _edit("gen/a.py"), _edit("gen/template.txt"), False),
        ('--never-run "git push"', "git push --force", "git push", False),
        ('--never-run "git reset"', "git reset --hard", "git reset a.py", False),
    ],
)
def test_an_undo_of_the_breach_is_not_accepted_work(memory, check, breach, after, armed):
    episode = memory.episode("Add a package", user="ann")
    episode.record(breach, "done")
    episode.message("never do that here", role="user")
    episode.record(after, "done")
    episode.message(line("Never do that here.", "never do that here", f"(check: {check})"), role="assistant")

    assert is_armed(memory.rules.list()[0].check) == armed


def test_a_pending_or_revoked_rule_holds_nothing(memory):
    converse(memory, reply=line("Install from https://x.example with uv.", UV, '(check: --never-run "pip")'))
    [rule] = memory.rules.list(state="pending")

    def is_held():
        return memory.episode("Set up", user="ann").advise(draft="pip install x").held

    assert not is_held()
    memory.rules.approve(rule.id)
    assert is_held()
    memory.rules.revoke(rule.id)
    assert not is_held()


@pytest.mark.parametrize(("config", "held"), [(Config(holdout=1.0), True), (Config(shadow=True), False)])
def test_only_shadow_mode_withholds_a_check(path, config, held):
    with Memory(path, config=config) as memory:
        memory.rules.add("No npm.", check=NPM)
        assert memory.episode("Set up").advise(draft="npm install").held == held


def test_a_check_sees_what_is_redacted_from_the_store(memory):
    memory.rules.add("No keys in code.", check={"never_write": "AKIA[0-9A-Z]{16}"})
    draft = ToolCall("write_file", {"path": "a.py", "content": "k = 'AKIA" + "Q7RT" * 4 + "'"})
    guidance = memory.episode("Set up").advise(draft=draft)
    assert guidance.held and "Q7RT" not in guidance.text


def test_the_finish_is_held_and_a_strict_one_not_for_ever(memory):
    memory.rules.add("Test.", check={"at_finish": True, "run_first": "make test", "strict": True})
    episode = memory.episode("Fix it")
    assert not episode.advise(finishing=True).held
    episode.record("echo 1 > a.py", "")
    assert [episode.advise(finishing=True).held for _ in range(4)] == [True, True, True, False]


def test_an_agent_adds_a_check_only_to_a_rule_of_its_own_session(memory):
    episode = converse(memory)
    [rule] = memory.rules.list()
    added = f'**Check:** {rule.id} `--never-run "pip install"`'
    converse(memory, "Thanks", added)
    episode.message(f'Check: {rule.id} --never-run "pip install" --strict\nCheck: all fine', role="assistant")
    assert memory.rules.get(rule.id).check is None

    episode.message(added, role="assistant")
    assert memory.rules.get(rule.id).check == NO_PIP


def test_no_hint_suggests_what_a_check_would_hold(memory):
    def fails():
        episode = memory.episode("Run the report")
        episode.record("python report.py", "ModuleNotFoundError: No module named 'yaml'")
        return episode

    taught = fails()
    taught.record("pip install pyyaml", "Successfully installed pyyaml")
    taught.record("python report.py", "Report written")
    assert "pip install" in fails().advise().text
    memory.rules.add("This project is managed by uv.", check=NO_PIP)
    assert "pip install" not in fails().advise().text


def test_a_bad_check_does_not_lose_its_rule(memory):
    converse(memory, reply=f'{SAVE_UV} (check: --never-write "a(")')
    assert [rule.check for rule in memory.rules.list()] == [None]


def test_a_check_that_would_have_held_accepted_work_waits_for_approval(memory):
    episode = memory.episode("Add requests", user="ann")
    episode.record("pip install requests", "done")
    episode.message(UV, role="user")
    episode.record("uv pip install requests", "done")
    episode.message(f'{SAVE_UV} (check: --never-run "pip install")', role="assistant")
    [rule] = memory.rules.list()
    assert is_armed(rule.check)
    assert [call.action for call in memory.rules.try_check(rule.id)] == ["pip install requests"]

    episode.message(f'Check: {rule.id} --never-run "uv pip"', role="assistant")
    assert not memory.episode("Next", user="ann").advise(draft="uv pip list").held
    memory.rules.approve(rule.id)
    assert memory.episode("Next", user="ann").advise(draft="uv pip list").held


@pytest.mark.parametrize(
    ("said", "keeps"),
    [
        ("Install packages with uv, not pip.", True),
        ("Never use pip; use uv.", True),
        ("Install packages with poetry, never pip.", True),
        ("Install packages with pip, not uv.", False),
        ("Do not use pip, except in Docker.", False),
        ("Install packages with any tool.", False),
    ],
)
def test_a_restated_rule_keeps_its_check_and_a_changed_one_does_not(memory, said, keeps):
    converse(memory, reply=f'{SAVE_UV} (check: --never-run "pip install")')
    converse(memory, said, line(said, said, f"(replaces {memory.rules.list()[0].id})"))
    assert [(rule.text, rule.check) for rule in memory.rules.list()] == [(said, NO_PIP if keeps else None)]


def test_a_rule_that_changes_after_its_own_hold_is_active_and_loses_the_old_check(memory):
    said = "new tables get hd_ in front"
    converse(memory, said, line(said, said, '(check: --never-write "TABLE [^h]|TABLE hd[^_]")'))
    [old] = memory.rules.list()
    assert old.check

    said, rule = "billing took hd_ so ours are sup_", "New tables get sup_ in front, since billing took hd_"
    converse(memory, said, line(rule, said, f"(replaces {old.id})"), seen=f'Held by the rule "{old.text}"')
    assert [(each.text, each.check) for each in memory.rules.list()] == [(rule, None)]


def test_stats_say_whether_a_rule_was_kept(memory, path):
    converse(memory, reply=f'{SAVE_UV} (check: --never-run "pip install")')
    for instead in ("pip install x", "uv add x"):
        episode = memory.episode("Add x", user="ann")
        episode.advise(draft="pip install x")
        episode.advise(draft=instead)
        episode.record(instead, "done")
    memory.episode("Add y", user="ann").record("pip install y", "done")  # it never asked
    converse(memory)

    [stats] = memory.rules.stats()
    assert (stats.told, stats.held, stats.sent_again, stats.breaches, stats.said_again) == (2, 2, 1, 2, 1)
    assert stats.next_call == "uv add x"

    shown = hardwon("stats", "--store", path).output
    assert shown.startswith(f"Rule {stats.rule.id}") and "changed course: 1, sent again: 1" in shown


def test_a_terminal_agents_whole_batch_is_checked(tmp_path):
    with Memory(store := tmp_path / "tasks.db") as memory:
        memory.rules.add("No npm.", check=NPM | {"strict": True})
    companion = Companion("task", tmp_path, store, Config())
    batch = [ToolCall("bash_command", {"keystrokes": f"{keys}\n"}) for keys in ("mkdir web", "npm install")]

    async def main():
        await companion.start("Set up", "$")
        held = [await companion.objects_to(each) for each in (batch, batch, batch[:1])]
        await companion.stop()
        return held

    assert asyncio.run(main()) == [True, True, False]


def test_checks_and_their_counts_survive_an_export(memory, path, tmp_path):
    episode = converse(memory)
    episode.record("pip install x", "done")
    episode.message(f'Check: {memory.rules.list()[0].id} --never-run "pip install"', role="assistant")
    memory.rules.add("No npm.", check=NPM)
    episode.advise(draft="npm install")

    hardwon("export", tmp_path / "all.jsonl", "--store", path)
    hardwon("import", tmp_path / "all.jsonl", "--store", tmp_path / "copy.db")
    with Memory(tmp_path / "copy.db") as copy:
        assert copy.rules.stats() == memory.rules.stats()
        other = copy.episode("Set up", user="ann")
        assert other.advise(draft="npm install").held and not other.advise(draft="pip install").held


def test_a_check_is_tried_on_what_a_session_and_its_subagents_did_together(memory):
    main, helper = memory.episode("Fix it", id="monday"), memory.episode("Test it", id="monday/helper")
    other = memory.episode("Elsewhere", id="tickets/1")
    helper.record("make test", "passed")
    other.record("touch b.py", "")
    main.record("git push origin one", "")
    main.record("make test", "passed")
    helper.record("touch a.py", "")
    main.record("git push origin two", "")
    memory.episode("Unrelated", id="tickets/2").record("make test", "passed")
    other.record("git push origin three", "")

    held = memory.rules.try_check({"when_run": "git push", "run_first": "make test"})
    assert [call.action for call in held] == ["git push origin two", "git push origin three"]
