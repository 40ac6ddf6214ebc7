"""Tasks in free text, at a help desk: no rebinding turns one into another, but the runs go alike."""

import json

import pytest

from hardwon import Config, Memory, ToolCall

TICKETS = {
    "T-11": "Printer on the third floor jams with thick paper",
    "T-12": "VPN drops every hour for remote staff",
    "T-13": "Payroll export has duplicate rows since March",
    "T-14": "Badge reader at the loading dock rejects new badges",
    "T-15": "Calendar invites arrive twice on shared mailboxes",
}
PAST = [
    ("Escalate the ticket where a printer jams on thick paper, to facilities", "T-11", "facilities"),
    ("Escalate whichever ticket complains that remote staff lose VPN every hour", "T-12", None),
    ("Escalate to finance our ticket about duplicate rows in last week's payroll export", "T-13", "finance"),
]
TASK = "Escalate that old ticket saying new badges get rejected by a dock reader; security should own it"
LISTED = json.dumps([{"id": id, "title": title} for id, title in TICKETS.items()])
FORM = json.dumps({"teams": ["facilities", "finance", "security", "network"]})


def search(query):
    return ToolCall("search_tickets", {"query": query, "limit": 5}), LISTED


def show(id):
    return ToolCall("show_ticket", {"id": id}), FORM


def assign(team):
    return ToolCall("set_team", {"team": team}), "saved"


def escalate(id):
    return ToolCall("escalate", {"id": id, "notify": True}), "done"


@pytest.fixture
def learn(run):
    def record(past=PAST, before_the_end=lambda id: []):
        for task, id, team in past:
            query = task.removeprefix("Escalate ").replace("ticket ", "")
            chosen = [assign(team)] if team else []
            run(task, search(query), show(id), *chosen, *before_the_end(id), escalate(id), success=True)

    return record


def test_it_searches_with_the_tasks_words_opens_the_best_entry_and_sets_what_is_named(learn, run, advised):
    learn()
    episode = run(TASK)
    query = "that old saying new badges get rejected by a dock reader security should own it"
    for action, observation in (search(query), show("T-14"), assign("security"), escalate("T-14")):
        assert advised(episode)[0] == action
        episode.record(action, observation)
    assert episode.advise().status == "silent"


def test_a_task_that_names_no_option_goes_straight_on(learn, run, advised):
    learn()
    episode = run("Escalate any ticket on calendar invites that come twice", search("invites"), show("T-15"))
    assert advised(episode) == [escalate("T-15")[0]]


def test_the_detours_of_past_runs_are_no_steps(learn, run, advised):
    learn(before_the_end=lambda id: [(ToolCall("add_note", {"text": "hm"}), "ok")] * (id == "T-12"))
    assert advised(run(TASK, search("badges"), show("T-14"), assign("security"))) == [escalate("T-14")[0]]


@pytest.mark.parametrize("text", ["seen{}", "Summary\nof case {}"])
def test_it_waits_for_a_step_that_only_the_agent_can_write(learn, run, advised, text):
    learn(
        before_the_end=lambda id: [(ToolCall("add_note", {"to": "log", "text": text.format(id[-1])}), "ok")]
    )
    episode = run(TASK, search("badges"), show("T-14"), assign("security"))
    assert advised(episode) == []
    episode.record(ToolCall("add_note", {"text": "urgent"}), "ok")
    assert advised(episode) == [escalate("T-14")[0]]


def test_back_at_the_list_it_offers_an_entry_that_has_not_been_opened(learn, run, advised):
    learn()
    episode = run(TASK, search("badges"), show("T-12"), (ToolCall("back"), LISTED))
    assert advised(episode) == [show("T-14")[0]]


def test_it_picks_nothing_from_a_list_that_has_nothing_of_the_task(learn, run, advised):
    learn()
    assert advised(run("Escalate a ticket concerning mouldy coffee machines", search("coffee"))) == []


def test_it_neither_repeats_nor_passes_a_step_that_has_failed(learn, run, advised):
    learn()
    refused = assign("security")[0], "error: no such team"
    assert advised(run(TASK, search("badges"), show("T-14"), refused)) == []


@pytest.mark.parametrize(
    "task",
    [
        TASK.replace("Escalate", "Delete"),
        TASK.replace("Escalate", "Do not escalate"),
        "Escalate the privileges of a printer account to facilities",
    ],
)
def test_another_request_gets_no_routine(learn, run, advised, task):
    learn()
    assert advised(run(task, search("badges"))) == []


def test_two_runs_make_no_routine(learn, run, advised):
    learn(PAST[:2])
    assert advised(run(TASK)) == []


def test_runs_that_only_begin_and_end_alike_make_no_routine(learn, run, advised):
    learn(before_the_end=lambda id: [(f"tool{n}{id[-1]} --go", "ok") for n in range(12)])
    assert advised(run(TASK)) == []


def test_a_revoked_run_no_longer_counts(memory, learn, run, advised):
    learn()
    assert advised(run(TASK))
    memory.lessons.revoke(memory.lessons.list()[0].id, reason="it was the wrong ticket")
    assert advised(run(TASK)) == []


def test_a_static_plan_holds_what_can_be_known_at_the_start(path, learn, advised):
    learn()
    with Memory(path, config=Config(retrieval="static")) as static:
        assert [action.name for action in advised(static.episode(TASK))] == ["search_tickets"]


def test_a_strategy_can_be_written_from_a_routine(path, learn, advised):
    learn()
    with Memory(path, config=Config(strategy="auto")) as memory:
        episode = memory.episode(TASK)
        episode.record(*search("badges"))
        assert advised(episode)[0] == show("T-14")[0]


def test_the_words_of_a_task_cannot_break_out_of_a_quoted_query(run, advised):
    for topic in (
        "rotating old database keys",
        "how we restore from tape backups",
        "the rules on VPN access",
    ):
        run(f"Look up notes on {topic}", (f'kb find "notes on {topic}"', "3 pages"), success=True)
    task = 'Look up notes on why "$(reboot)"; `id` appears in nightly build logs'
    assert advised(run(task)) == ['kb find "notes on why reboot id appears in nightly build logs"']


def test_tasks_that_differ_only_in_a_name_are_still_rebound_word_for_word(run, advised):
    for message in ("fix the slow parser", "add more usage docs", "drop dead config code"):
        run(f'Commit it as "{message}"', (f'git commit -m "{message}"', "ok"), success=True)
    assert advised(run('Commit it as "use the new, fast API"')) == ['git commit -m "use the new, fast API"']


def test_how_one_long_run_looked_around_is_no_procedure(run, advised):
    work = [(f"./step{n}.sh", "ok") for n in range(20)]
    run("Port the parser to Rust", ("ls -la /srv", "parser"), *work, success=True)
    assert "ls -la /srv" not in advised(run("Port the parser to Rust"))
    run("Show the disk", ("ls -la /srv", "parser"), success=True)
    assert advised(run("Show the disk")) == ["ls -la /srv"]
