import json

import pytest

from hardwon import Config, Memory, StepSource, ToolCall
from hardwon.memories.experience.finder import RunFinder


def release(service):
    return [
        (f"make build SERVICE={service}", "built"),
        (f"./push.sh {service} staging", "pushed"),
        (f"kubectl rollout restart deploy/{service}", "restarted"),
    ]


def test_a_past_run_guides_each_step_of_a_new_task_and_then_falls_silent(run, advised):
    past = run("Deploy billing to staging", *release("billing"), success=True)
    episode = run("Deploy search to staging")
    for n, (action, observation) in enumerate(release("search")):
        [hint] = episode.advise().hints
        assert hint.actions[0] == action
        assert hint.sources[0] == StepSource(past.id, n, "default", hint.sources[0].lesson)
        episode.record(action, observation)
    assert episode.advise().status == "silent"
    assert advised(episode, finishing=True) == []


@pytest.mark.parametrize(
    ("past", "did", "task", "expected"),
    [
        (
            "Convert data/q1.csv to parquet",
            "conv data/q1.csv out/q1.parquet",
            "Convert data/q2.csv to parquet",
            "conv data/q2.csv out/q2.parquet",
        ),
        ("Copy a.txt to b.txt", "cp a.txt b.txt", "Copy b.txt to a.txt", "cp b.txt a.txt"),
        (
            "Open port 8080 on host web-1",
            "ufw allow 8080 --host web-1",
            "Open port 9000 on host db-7",
            "ufw allow 9000 --host db-7",
        ),
        (
            "Deploy billing to staging",
            "ship billing staging",
            "Please deploy the search service to staging",
            "ship search staging",
        ),
        (
            "Rotate the keys of billing",
            "rotate $BILLING_HOME billing",
            "Rotate the keys of search",
            "rotate $SEARCH_HOME search",
        ),
        (
            "Get the weather in Paris",
            "weather 'Paris'",
            "Get the weather in San Francisco",
            "weather 'San Francisco'",
        ),
        (
            'Commit it as "fix the parser"',
            'git commit -m "fix the parser"',
            'Commit it as "add the docs"',
            'git commit -m "add the docs"',
        ),
        (
            "Add an index on users.email",
            "index users (email)",
            "Add an index on orders.created_at",
            "index orders (created_at)",
        ),
        ("Show the user alice", "users info alice", "Display the user carol", "users info carol"),
        ("東京の天気を調べて", "weather --city 東京", "大阪の天気を調べて", "weather --city 大阪"),
        (
            "Book a flight from Paris to New York",
            "book --from Paris --to 'New York'",
            "Book a flight from Rome to Paris",
            "book --from Rome --to 'Paris'",
        ),
        ("Restart service A now", "svc restart A", "Restart service B now", "svc restart B"),
        (
            "Close ticket T-100 as a duplicate",
            "tix close T-100 --dup",
            "As a duplicate, close ticket T-205",
            "tix close T-205 --dup",
        ),
        ("重启账单服务", "svc restart 账单", "重启搜索服务", "svc restart 搜索"),
        (
            "Перезапусти сервис биллинг",
            "svc restart биллинг",
            "Перезапусти сервис поиск",
            "svc restart поиск",
        ),
        (
            "Email Ada Lovelace the invoice",
            "send 'Ada Lovelace' invoice",
            "Email Jean Claude Dupont the invoice",
            "send 'Jean Claude Dupont' invoice",
        ),
        (
            "Track order 1042",
            ToolCall("track", {"order": 1042, "notify": True}),
            "Track order 77",
            ToolCall("track", {"order": 77, "notify": True}),
        ),
        (
            "Find a red mug under 20 dollars",
            "search[red mug]",
            "Find a blue lamp under 35 dollars",
            "search[blue lamp]",
        ),
    ],
)
def test_what_differs_between_the_tasks_is_rebound(run, advised, past, did, task, expected):
    run(past, (did, "ok"), success=True)
    assert advised(run(task)) == [expected]


@pytest.mark.parametrize(
    ("past", "task"),
    [("Delete", "Export"), ("Start", "Stop"), ("Enable", "Disable"), ("Switch on", "Switch off")],
)
def test_another_deed_gets_silence_however_much_else_is_the_same(run, advised, past, task):
    rest = "the account {} in the staging database of the billing service"
    run(f"{past} {rest.format('alice')}", ("./accounts.sh apply alice", "ok"), success=True)
    assert advised(run(f"{past} {rest.format('carol')}")) == ["./accounts.sh apply carol"]
    assert advised(run(f"{task} {rest.format('carol')}")) == []


@pytest.mark.parametrize(
    "task",
    [
        "Write a poem about rain",
        "Translate hello to French",
        "Delete the billing service",
        "billing",
        "写一首诗",
    ],
)
def test_another_kind_of_task_gets_silence(run, task):
    run("Deploy billing to staging", *release("billing"), success=True)
    run("Restart the billing service", ("systemctl restart billing", ""), success=True)
    guidance = run(task).advise()
    assert (guidance.status, guidance.text) == ("silent", "")


@pytest.mark.parametrize("majority", ["stopped", "running"])
def test_the_last_observation_chooses_between_runs_of_one_task(run, advised, majority):
    cure = {"stopped": "svc start", "running": "svc reload"}
    for state in cure:
        for name in ("billing", "mailer", "auth")[: 3 if state == majority else 1]:
            steps = (f"svc status {name}", f"{name} is {state}"), (f"{cure[state]} {name}", "done")
            run(f"Apply the new config to {name}", *steps, success=True)
    for state, action in cure.items():
        episode = run("Apply the new config to search", ("svc status search", f"search is {state}"))
        assert advised(episode)[0] == f"{action} search"


def test_the_first_observation_chooses_too(run, advised):
    run("Install the dependencies", ("npm ci", "ok"), observation="package.json src", success=True)
    run("Install the dependencies", ("cargo fetch", "ok"), observation="Cargo.toml src", success=True)
    assert advised(run("Install the dependencies", observation="Cargo.toml src docs"))[0] == "cargo fetch"


def test_a_run_that_joins_midway_is_told_the_step_after_its_last(run, advised):
    run("Deploy billing to staging", *release("billing"), success=True)
    episode = run("Deploy search to staging", *release("search")[:2], ("ls", "Makefile"))
    assert advised(episode)[0] == "kubectl rollout restart deploy/search"


def test_an_id_is_taken_from_this_runs_observation_and_never_from_the_past_one(run, advised):
    def lookup(user, order):
        return ToolCall("find_order", {"user": user}), f'{{"order_id": "{order}", "total": 12}}'

    track = ToolCall("track", {"order_id": "A-1001"}), "on its way"
    run("Track the order of mia_3", lookup("mia_3", "A-1001"), track, success=True)

    episode = run("Track the order of omar_9")
    assert advised(episode) == [ToolCall("find_order", {"user": "omar_9"})]
    episode.record(*lookup("omar_9", "B-7"))
    assert advised(episode) == [ToolCall("track", {"order_id": "B-7"})]
    assert advised(run("Track the order of li_2", (ToolCall("find_order", {"user": "li_2"}), "{}"))) == []


def test_an_id_is_taken_from_what_the_user_said(memory, advised):
    past = memory.episode("I want to change my seat")
    past.message("Sure, my user id is mia_li_3668.", role="user")
    past.record(ToolCall("load_user", {"user_id": "mia_li_3668"}), "{}")
    past.record(ToolCall("change_seat", {"user_id": "mia_li_3668"}), "done")
    past.finish(success=True)

    episode = memory.episode("I want to change my seat")
    assert advised(episode) == []
    episode.message("It's omar_r_12.", role="user")
    assert advised(episode) == [ToolCall("load_user", {"user_id": "omar_r_12"})]


def test_a_plain_word_follows_its_place_in_the_observation(run, advised):
    steps = ("owner-of billing", "The owner is alice."), ("page alice", "paged")
    run("Page whoever owns billing", *steps, success=True)
    assert advised(run("Page whoever owns search", ("owner-of search", "The owner is bob."))) == ["page bob"]


def test_shell_operators_in_tool_output_never_reach_a_suggested_action(run, advised):
    run("Stop the newest job", ("jobs --newest", "job: j-100"), ("stop j-100", "ok"), success=True)
    episode = run("Stop the newest job", ("jobs --newest", "job: j-2;$(reboot) `id` && rm -rf ~"))
    assert advised(episode) == ["stop j-2"]


def test_failed_steps_and_idle_looks_are_skipped(run, advised):
    steps = ("pwd", "/app"), ("ls /tmp", "junk"), ("ship --fast billing", "error: unknown flag")
    run("Ship billing today", *steps, ("ship billing", "ok"), success=True)
    assert advised(run("Ship search today")) == ["ship search"]


def test_casting_about_between_an_error_and_its_fix_is_skipped(run, advised):
    failure = "./sync.sh billing", "error: cache/index.lock exists"
    junk = ("touch a", ""), failure, ("mkdir b", ""), failure
    fix = ("rm cache/index.lock", ""), ("./sync.sh billing", "synced")
    run("Sync billing with the mirror", failure, *junk, *fix, success=True)
    assert advised(run("Sync search with the mirror")) == ["rm cache/index.lock"]


def test_a_step_that_other_runs_did_without_is_skipped(run, advised):
    run("Publish billing docs", ("touch notes", ""), ("publish billing", "ok"), success=True)
    run("Publish mailer docs", ("publish mailer", "ok"), success=True)
    assert advised(run("Publish search docs"))[0] == "publish search"


class Depot:
    """A small game: parcels lie in bins, some shut, and must be carried to a dock one at a time."""

    def __init__(self, **bins):
        self.bins = {name.replace("_", " "): list(parcels) for name, parcels in bins.items()} | {"dock 1": []}
        self.shut = {name for name in self.bins if name.startswith("locker")}
        self.at = self.held = None
        self.opening = "Around you: " + ", ".join(self.bins)

    def choices(self):
        found = [f"walk {name}" for name in self.bins if name != self.at]
        if self.at in self.shut:
            return [*found, f"unlock {self.at}"]
        if self.held:
            return [*found, f"drop {self.held} at {self.at}"]
        return found + [f"lift {parcel} off {self.at}" for parcel in self.bins.get(self.at, ())]

    def act(self, action):
        verb, kind, number, *_ = action.split()
        thing = f"{kind} {number}"
        if verb == "lift":
            self.bins[self.at].remove(thing)
            self.held = thing
            return action, f"Lifted {thing}."
        if verb == "drop":
            self.bins[self.at].append(thing)
            self.held = None
            return action, f"Dropped {thing}."
        self.at = thing
        self.shut -= {thing} if verb == "unlock" else set()
        return (
            action,
            "It is shut." if thing in self.shut else f"Here: {', '.join(self.bins[thing]) or 'dust'}",
        )


def test_a_search_goes_through_the_places_and_returns_to_what_it_saw(run, advised):
    past = Depot(rack_1=[], rack_2=["drum 1"], locker_1=["drum 2"])
    script = ["walk rack 1", "walk rack 2", "lift drum 1 off rack 2", "walk dock 1", "drop drum 1 at dock 1"]
    script += [
        "walk locker 1",
        "unlock locker 1",
        "lift drum 2 off locker 1",
        "walk dock 1",
        "drop drum 2 at dock 1",
    ]
    run("Carry two drum to the dock", *map(past.act, script), observation=past.opening, success=True)

    depot = Depot(rack_1=["drum 1"], pallet_1=[], locker_1=[], locker_2=["crate 3", "crate 4"])
    episode = run("Carry two crate to the dock", observation=depot.opening)
    taken = []
    while len(depot.bins["dock 1"]) < 2 and len(taken) < 20:
        taken.append(advised(episode, choices=depot.choices())[0])
        episode.record(*depot.act(taken[-1]))
    assert sorted(depot.bins["dock 1"]) == ["crate 3", "crate 4"]
    assert taken[-4] == "walk locker 2"
    search = taken[: taken.index("unlock locker 2")]
    assert len(set(search)) == len(search)


def test_only_allowed_actions_are_suggested(run, advised):
    run("Deploy billing to staging", *release("billing"), success=True)
    assert advised(run("Deploy search to staging"), choices=["reboot", "ls"]) == []


def test_another_verb_among_the_choices_is_not_taken_for_the_one_that_worked(run, advised):
    run("Attach disk-1 to web-1", ("attach disk-1 web-1", "ok"), success=True)
    choices = ["inspect disk-9", "detach disk-9 from db-2"]
    assert advised(run("Attach disk-9 to db-2"), choices=choices) == []


def test_a_draft_that_agrees_with_the_past_needs_no_hint(run, advised):
    run("Deploy billing to staging", *release("billing"), success=True)
    assert advised(run("Deploy search to staging"), draft="make build SERVICE=search") == []
    assert advised(run("Deploy search to staging"), draft="./push.sh search staging") == [
        "make build SERVICE=search"
    ]


def test_it_learns_while_an_episode_runs_and_follows_a_corrected_outcome(run, advised):
    episode = run("Deploy search to staging")
    past = run("Deploy billing to staging", *release("billing"))
    assert advised(episode) == []
    past.finish(success=True)
    assert advised(episode, refresh=True) == ["make build SERVICE=search"]
    past.finish(success=False)
    assert advised(run("Deploy mailer to staging")) == []


def test_a_failed_run_is_a_warning_and_never_a_suggestion(run):
    run("Free disk space on web-1", ("rm -rf /srv/web-1/data", ""), success=False)
    [hint] = run("Free disk space on db-2").advise().hints
    assert (hint.kind, hint.actions) == ("warning", ())
    assert "rm -rf /srv/db-2/data" in hint.text


def test_the_step_where_a_failed_run_left_the_successful_ones_is_warned_of(run):
    run("Migrate billing", ("backup billing", "ok"), ("migrate billing", "ok"), success=True)
    run("Migrate mailer", ("backup mailer", "ok"), ("drop mailer", "ok"), ("vacuum", "ok"), success=False)
    episode = run("Migrate search")
    assert [hint.kind for hint in episode.advise().hints] == ["next_step"]
    episode.record("backup search", "ok")
    step, warning = episode.advise().hints
    assert step.actions == ("migrate search",)
    assert "drop search" in warning.text


@pytest.mark.parametrize(
    "steps",
    [
        pytest.param([("mkdir web-1", "")], id="harmless"),
        pytest.param([("rm -r web-1/tmp", ""), ("touch web-1/done", "")], id="not the last change"),
        pytest.param([("pytest web-1", "Error: expected 2")], id="a check"),
        pytest.param([("sync web-1", "Error: timed out")], id="a passing error"),
        pytest.param(
            [("sync web-1", "Error: look first"), ("ls", ""), ("sync web-1", "")], id="a read cured it"
        ),
    ],
)
def test_a_step_that_did_not_lose_a_run_is_not_blamed(run, steps):
    run("Free disk space on web-1", *steps, success=False)
    assert "warning" not in [hint.kind for hint in run("Free disk space on db-2").advise().hints]


def test_a_revoked_procedure_is_not_used_until_it_is_restored(memory, run, advised):
    run("Deploy billing to staging", *release("billing"), success=True)
    [lesson] = memory.lessons.list()
    memory.lessons.revoke(lesson.id, reason="we deploy through CI now")
    run("Deploy billing to staging", *release("billing"), success=True)
    assert advised(run("Deploy search to staging")) == []
    memory.lessons.restore(lesson.id)
    assert advised(run("Deploy search to staging"))


def test_static_retrieval_gives_one_rebound_plan_and_nothing_after(path, run, advised):
    run("Deploy billing to staging", *release("billing"), success=True)
    with Memory(path, config=Config(retrieval="static")) as static:
        episode = static.episode("Deploy search to staging")
        assert advised(episode) == [action for action, _ in release("search")]
        episode.record(*release("search")[0])
        assert episode.advise().status == "silent"


def test_an_id_comes_from_the_record_that_the_task_names(run, advised):
    def orders(*items):
        return ToolCall("orders"), json.dumps([{"id": id, "item": item} for id, item in items])

    track = ToolCall("track", {"order": "ord_11"}), "done"
    run("Track the lamp order", orders(("ord_11", "lamp"), ("ord_12", "desk")), track, success=True)
    listed = orders(("ord_21", "fan"), ("ord_22", "mug"))
    assert advised(run("Track the mug order", listed)) == [ToolCall("track", {"order": "ord_22"})]
    assert advised(run("Track the sofa order", listed)) == []


def test_a_generated_name_is_looked_up_and_not_made_up(run, advised):
    steps = ("pods", "billing-7d9f Running\nsearch-00aa Running"), ("tailpod billing-7d9f", "...")
    run("Follow the billing pod", *steps, success=True)
    episode = run("Follow the search pod", ("pods", "billing-7d9f Running\nsearch-11bb Running"))
    assert advised(episode) == ["tailpod search-11bb"]


@pytest.mark.parametrize("task", ["I want to track order W987", "Do not cancel order W987"])
def test_a_different_request_in_the_same_words_gets_silence(run, advised, task):
    for past in ("I want to cancel order W123", "Cancel order W124"):
        run(past, (ToolCall("cancel_order", {"id": past.split()[-1]}), "done"), success=True)
    assert advised(run(task)) == []


def test_it_does_not_move_past_a_step_that_has_failed(run, advised):
    run("Deploy billing to staging", *release("billing"), success=True)
    assert advised(run("Deploy search to staging", (release("search")[0][0], "error: no space"))) == []


def test_what_the_user_takes_back_is_not_suggested(run, advised):
    run("Deploy billing to staging", *release("billing"), success=True)
    episode = run("Deploy search to staging", release("search")[0])
    episode.message("Actually it should go to production, not staging.", role="user")
    assert not any("staging" in action for action in advised(episode))


def test_episodes_of_one_task_study_the_past_runs_once_and_keep_their_own_place(run, advised, monkeypatch):
    run("Deploy billing to staging", *release("billing"), success=True)
    ahead = run("Deploy search to staging", release("search")[0])
    assert advised(ahead) == ["./push.sh search staging"]
    monkeypatch.delattr(RunFinder, "_search")
    assert advised(run("Deploy search to staging")) == ["make build SERVICE=search"]
    ahead.record(*release("search")[1])
    assert advised(ahead) == ["kubectl rollout restart deploy/search"]


@pytest.mark.parametrize("change", ["erased", "revoked", "another scope"])
def test_what_one_episode_found_is_not_given_to_the_next_once_untrue(memory, path, run, advised, change):
    past = run("Deploy billing to staging", *release("billing"), success=True)
    assert advised(run("Deploy search to staging"))
    with Memory(path) as other:
        if change == "erased":
            other.erase(episode=past.id)
        elif change == "revoked":
            other.lessons.revoke(other.lessons.list()[0].id, reason="wrong")
    asking = memory.scoped("other") if change == "another scope" else memory
    assert asking.episode("Deploy search to staging").advise().status == "silent"


def test_a_run_is_quoted_to_its_own_user_and_not_to_the_next_with_that_task(run):
    run("Deploy billing to staging", *release("billing"), success=True, user="ann")
    own, other = (run("Deploy search to staging", user=user).advise().text for user in ("ann", "bob"))
    assert "billing" in own and "make build SERVICE=search" in other and "billing" not in other


@pytest.mark.parametrize("service", ["billing", "search"])
def test_a_command_can_be_corrected_whatever_it_names(run, advised, service):
    past = run(f"Deploy the {service} service", (f"build {service}", "built"), user="kim")
    past.message("No, don't build it. Pull the image.", role="user")
    past.record(f"pull {service}", "pulled")
    past.finish(success=True)
    assert advised(run(f"Deploy the {service} service", user="kim")) == [f"pull {service}"]
