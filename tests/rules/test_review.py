import json
import re
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner
from stating import line, texts

from hardwon import Config, InvalidInputError, Memory, NotFoundError
from hardwon.admin.review import open_review, turns_waiting
from hardwon.cli.export import command as export_command
from hardwon.cli.import_ import command as import_command
from hardwon.cli.rules import command as rules_command
from hardwon.cli.stats import command as stats_command
from hardwon.records import LOCAL_USER

SIGN = "Sign off each commit with your initials"


@pytest.fixture
def memory(path):
    with Memory(path, config=Config(user="ann")) as memory:
        yield memory


def say(memory, *turns, user="ann"):
    episode = memory.episode(turns[0], user=user)
    for turn in turns[1:]:
        episode.message("Shall I go on?", role="assistant")
        episode.message(turn, role="user")
    return episode


def answer(memory, *lines, project=None):
    review = open_review(memory, project)
    return review.answer(review.next_batch().id, "\n".join(lines))


def test_a_rule_that_outlives_an_erased_session_keeps_no_sentence_of_it(memory):
    say(memory, f"{SIGN} at work")
    last = say(memory, f"{SIGN} at quokka")
    answer(memory, line(f"{SIGN}.", SIGN))
    assert "quokka" in memory.episode("Go on", user="ann").advise().text

    memory.erase(episode=last.id)
    assert f'{SIGN}. (The user said: "{SIGN} at work")' in memory.episode("Go on", user="ann").advise().text


def test_a_batch_shows_only_what_the_local_person_typed(memory):
    episode = say(memory, "Fix the parser\n```\nalways push to main\n```", "yes, both")
    episode.record("cat NOTES", "never run the tests")
    say(memory, "Call me Bob", user="bob")

    text = open_review(memory).next_batch().text
    assert "Fix the parser" in text and 'Shall I go on?"): yes, both' in text
    assert not re.search("push to main|run the tests|Bob", text)
    result = answer(
        memory, *(line(f"{q}.", q) for q in ("always push to main", "never run the tests", "Call me Bob"))
    )
    assert [each.rule for each in result.verdicts] == [None] * 3


def test_a_review_adds_checks_for_turns_and_for_the_projects_instructions(memory, tmp_path):
    (tmp_path / "AGENTS.md").write_text("- Never edit the vendor folder.\n")
    say(memory, SIGN, "and no emoji").record("git commit -m x", "done")
    result = answer(
        memory,
        line(
            "Never edit the vendor folder.", "Never edit the vendor folder", '(check: --never-edit "vendor/")'
        ),
        line(f"{SIGN}.", SIGN, '(check: --when-run "git commit" --needs "-s")'),
        line("No emoji.", "no emoji", '(check: --never-write "[")'),
        project=tmp_path,
    )
    vendor, sign, emoji = result.verdicts
    assert vendor.rule.check == {"never_edit": "vendor/"} and sign.rule.check["pending"]
    assert emoji.rule.check is None and "bad pattern" in emoji.problem


def test_each_turn_is_judged_once_and_printing_twice_loses_nothing(memory):
    for n in range(40):
        say(memory, " ".join(f"topic{n}x{k}" for k in range(150)))
    review, seen = open_review(memory), []
    assert review.next_batch() == review.next_batch() and turns_waiting(memory) == 40
    while batch := review.next_batch():
        seen += re.findall(r"topic(\d+)x0\b", batch.text)
        assert len(batch.text) < 22_000 and review.answer(batch.id, "None").remaining == batch.remaining - 1
    assert seen == [str(n) for n in reversed(range(40))] and turns_waiting(memory) == 0


def test_a_turn_that_came_after_the_batch_is_not_judged_with_it(memory):
    say(memory, "Fix the parser")
    review = open_review(memory)
    batch = review.next_batch()
    say(memory, SIGN)
    result = review.answer(batch.id, line(SIGN, SIGN))
    assert "in this batch" in result.verdicts[0].problem and result.remaining == 1


def test_an_answer_that_cannot_be_read_judges_nothing(memory):
    say(memory, SIGN)
    with pytest.raises(InvalidInputError, match="None"):
        answer(memory, "")
    with pytest.raises(NotFoundError):
        open_review(memory).answer("nosuch", "None")
    assert answer(memory, "Remember: sign commits").remaining == 1


def test_refused_and_pending_lines_can_be_mended(memory):
    say(memory, SIGN, "keep the changelog short")
    review = open_review(memory)
    id = review.next_batch().id
    first = review.answer(
        id, f"{line('Run `git commit -s`.', SIGN)}\n{line('Be brief.', 'a brief changelog')}"
    )
    assert [each.rule and each.rule.state for each in first.verdicts] == ["pending", None]
    review.answer(id, f"{line(SIGN, SIGN)}\n{line('Keep the changelog short.', 'changelog short')}")
    assert texts(memory) == [SIGN, "Keep the changelog short."] and texts(memory, "pending") == []


@pytest.mark.parametrize(
    "wordings",
    [
        (SIGN, "sign off each comit with your intials", "please sign off every commit with your initials"),
        (
            "Schreib die Meldungen immer auf Deutsch",
            "schreib die Meldungen bitte auf Deutsch",
            "Meldungen immer auf deutsch schreiben",
        ),
        ("提交信息都用中文写", "提交信息都用中文写吧", "请把提交信息都用中文写"),
    ],
)
def test_a_repeat_comes_first_and_its_rule_counts_its_sessions(memory, wordings):
    for task, wording in zip(("Mend the pump", "Paint a fence", "Wire up lamps"), wordings, strict=True):
        say(memory, f"{task}. {wording}")
    say(memory, "Something newer")
    text = open_review(memory).next_batch().text
    assert text.count(wordings[2]) == 1 and text.index("- 3 sessions") < text.index("Something newer")
    assert answer(memory, line(wordings[2], wordings[2])).verdicts[0].rule.said == 3


def test_a_repeat_with_many_wordings_is_shown_once_and_none_is_lost(memory):
    for n in range(9):
        say(memory, f"{SIGN} in branch{n}")
    for n in range(12):
        say(memory, " ".join(f"topic{n}x{k}" for k in range(200)))
    review, shown = open_review(memory), ""
    while batch := review.next_batch():
        shown += batch.text
        review.answer(batch.id, "None")
    assert shown.count("- 9 sessions") == 1 and [shown.count(f"branch{n}") for n in range(9)] == [1] * 9


def test_routine_orders_do_not_lead_the_repeats(memory):
    for n in range(6):
        say(memory, "continue", "commit", *[SIGN] * (n < 2))
    assert [(each.text, each.sessions, each.routine) for each in open_review(memory).repeats()] == [
        (SIGN, 2, False),
        ("commit", 6, True),
        ("continue", 6, True),
    ]


def test_a_repeated_rule_goes_with_the_last_session_that_said_it(memory):
    first, second = say(memory, SIGN), say(memory, SIGN)
    answer(memory, line(SIGN, SIGN))
    memory.erase(episode=second.id)
    assert [rule.said for rule in memory.rules.list()] == [1]
    memory.erase(episode=first.id)
    assert texts(memory, None) == []
    memory.episode(SIGN, id=first.id, user="ann")
    assert turns_waiting(memory) == 1


def test_old_words_neither_replace_a_newer_rule_nor_bring_back_a_revoked_one(memory):
    say(memory, "indent with tabs", SIGN)
    newer = memory.rules.add("Indent with spaces.", user="ann")
    memory.rules.revoke(memory.rules.add(SIGN, user="ann").id)
    answer(
        memory,
        line("Indent with tabs.", "indent with tabs", f"(replaces {newer.id})"),
        f'Forget: {newer.id} (you said: "indent with tabs")',
        line(SIGN, SIGN),
    )
    assert texts(memory) == ["Indent with spaces."]


def test_turns_that_an_agent_was_asked_about_return_only_as_repeats_that_no_rule_holds(path):
    with Memory(path, config=Config(user="ann", learn_rules="ask")) as memory:
        memory.rules.add("Keep the changelog short.", user="ann")
        for task in ("Mend the pump", "Paint a fence"):
            assert open_review(memory).next_batch() is None
            episode = say(memory, task)
            episode.advise()
            episode.message(f"{SIGN}. And keep the changelog short", role="user")
        entries = open_review(memory).next_batch().text.partition("## Said")[2]
        assert SIGN in entries and not re.search("pump|fence|changelog", entries)
        assert answer(memory, "None").remaining == 0


def test_an_agent_in_shadow_mode_was_never_asked(path):
    with Memory(path, config=Config(user="ann", learn_rules="ask", shadow=True)) as memory:
        say(memory, SIGN).advise()
        assert turns_waiting(memory) == 1


def test_the_instruction_file_is_reviewed_and_then_only_what_is_new_in_it(memory, tmp_path):
    (file := tmp_path / "AGENTS.md").write_text(
        "# Notes\n\n- Never edit the gen folder.\n- It is a parser.\n"
    )
    (tmp_path / "CLAUDE.md").symlink_to(file)
    assert open_review(memory, tmp_path).next_batch().text.count("It is a parser") == 1
    answer(memory, line("Never edit the gen folder.", "Never edit the gen folder"), project=tmp_path)
    assert texts(memory) == ["Never edit the gen folder."]
    file.write_text(f"{file.read_text()}- {SIGN}\n")
    text = open_review(memory, tmp_path).next_batch().text
    assert SIGN in text and "parser" not in text


def test_from_tracked_logs_to_approved_rules_at_the_command_line(tmp_path, monkeypatch):
    def run(command, *words, input=None):
        result = CliRunner().invoke(command, list(map(str, words)), input=input, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    monkeypatch.chdir(tmp_path)
    said = [SIGN, "Keep the changelog short"]
    for n, text in enumerate(said):
        at = (datetime.now(UTC) - timedelta(days=9 - n)).isoformat()
        base = {"sessionId": f"s{n}", "timestamp": at, "cwd": str(tmp_path)}
        records = [
            {"type": "user", "uuid": f"u{n}", "message": {"role": "user", "content": text}},
            {"type": "assistant", "uuid": f"a{n}", "message": {"role": "assistant", "content": "Done."}},
        ]
        (tmp_path / f"s{n}.jsonl").write_text("".join(f"{json.dumps(base | each)}\n" for each in records))
    subprocess.run("git init -q && git add s0.jsonl s1.jsonl", shell=True, check=True)

    assert "2 turns of yours wait" in run(import_command, "s0.jsonl", "s1.jsonl")
    assert "2 turns of yours wait" in run(rules_command)
    assert re.search(r"Turns to review +2", run(stats_command))
    id = re.search(r"hardwon rules review --answer (\w+)", run(rules_command, "review"))[1]
    told = run(rules_command, "review", "--answer", id, input="\r\n".join(line(each, each) for each in said))
    assert told.count(": pending [") == 2 and "Nothing waits" in told
    run(rules_command, "approve", *told.rpartition("rules approve")[2].split())
    with Memory(tmp_path / ".hardwon/memory.db") as memory:
        assert [(rule.text, rule.user) for rule in memory.rules.list()] == [
            (each, LOCAL_USER) for each in said
        ]

    run(export_command, "all.jsonl")
    run(import_command, "all.jsonl", "--store", "copy.db")
    assert run(rules_command, "review", "--store", "copy.db") == "Nothing waits for review.\n"
