"""A step that destroys or pays is repeated on its own target, and never aimed at another."""

import pytest

from hardwon import Config, Memory, ScriptedModel, ToolCall
from hardwon.memories.experience.destructive import harms
from hardwon.memories.experience.names import phrase
from hardwon.text import actions


def on(name, action):
    return actions.rewrite(action, lambda text: text.replace("NAME", name))


@pytest.mark.parametrize("user", [None, "kim"])
@pytest.mark.parametrize(
    "action",
    [
        "find NAME -type f -delete",
        "ls NAME | xargs rm",
        "cd NAME && git clean -xd",
        "git branch -D NAME",
        "git push origin +NAME",
        "git push origin :NAME",
        "git checkout -- NAME",
        "git reset --hard NAME",
        ": > NAME.log",
        "cp empty.db NAME.db",
        "dump --schema > NAME.sql",
        "dd if=/dev/zero of=/dev/NAME",
        "rsync -a --delete out/ NAME/",
        "pkill -9 NAME",
        "ssh NAME 'shred -u keys'",
        "python -c \"import shutil; shutil.rmtree('NAME')\"",
        "./wipe_all.sh NAME",
        "mysql NAME -e 'truncate orders'",
        "echo 'DELETE FROM users' | psql NAME",
        "psql -c 'update NAME set paid = 0'",
        "redis-cli -h NAME FLUSHALL",
        "mongosh NAME --eval 'db.dropDatabase()'",
        "curl -X DELETE https://api.example/NAME",
        "aws ec2 terminate-instances --instance-ids NAME",
        "helm uninstall NAME",
        "docker compose -p NAME down -v",
        "terraform destroy -target NAME",
        "Remove-Item NAME -Recurse",
        "cancel the order of NAME",
        "pay NAME",
        "docker stop NAME",
        ToolCall("send_money", {"to": "NAME"}),
        ToolCall("terminal", {"text": "rm -r NAME"}),
        ToolCall("mcp__shop__cancelSubscription", {"plan": "NAME"}),
        ToolCall("buy_shares", {"of": "NAME"}),
        ToolCall("manage", {"action": "delete", "what": "NAME"}),
        ToolCall("sync", {"to": "NAME", "force": True}),
        ToolCall("read_query", {"query": "DROP TABLE NAME"}),
        ToolCall("write_file", {"path": "NAME.cfg", "content": ""}),
        ToolCall("shell", {"command": ["bash", "-lc", "rm -r NAME"]}),
    ],
    ids=str,
)
def test_a_procedure_stops_short_of_a_new_target(run, advised, action, user):
    run("Deal with sandbox today", (on("sandbox", action), "ok"), success=True, user=user)
    assert advised(run("Deal with ledger today", user=user)) == []
    if user:
        assert advised(run("Deal with sandbox today", user=user)) == [on("sandbox", action)]


@pytest.mark.parametrize(
    "action",
    [
        "grep -r delete NAME",
        "git commit -m 'remove NAME'",
        "kubectl apply -f NAME.yml",
        "make NAME 2>&1 >/dev/null",
        "wc -l NAME/removed.txt",
        ToolCall("get_refund_status", {"of": "NAME"}),
    ],
    ids=str,
)
def test_a_harmless_step_that_sounds_alike_is_rebound(run, advised, action):
    run("Deal with sandbox today", (on("sandbox", action), "ok"), success=True, user="kim")
    assert advised(run("Deal with ledger today", user="kim")) == [on("ledger", action)]


def test_the_procedure_goes_on_once_the_agent_has_taken_the_step_itself(run, advised):
    run("Rebuild the sandbox database", ("dropdb sandbox", ""), ("createdb sandbox", ""), success=True)
    assert advised(run("Rebuild the ledger database", ("dropdb ledger", ""))) == ["createdb ledger"]


@pytest.mark.parametrize("config", [{}, {"retrieval": "static"}, {"strategy": "auto"}])
@pytest.mark.parametrize(
    ("select", "harm"),
    [
        ("cd NAME", "rm -r data"),
        ("kubectl config use-context NAME", "kubectl delete pvc data"),
        ("git switch NAME", "git push --force"),
        (ToolCall("pick_order", {"of": "NAME"}), ToolCall("cancel_order")),
    ],
    ids=str,
)
def test_the_same_words_are_another_target_after_another_selection(path, run, advised, config, select, harm):
    run("Deal with sandbox today", (on("sandbox", select), "ok"), (harm, "ok"), success=True, user="kim")
    with Memory(path, config=Config(**config)) as memory:
        episode = memory.episode("Deal with ledger today", user="kim")
        assert advised(episode) == [on("ledger", select)]
        episode.record(on("ledger", select), "ok")
        assert harm not in advised(episode)


def test_an_id_from_this_runs_lookup_is_a_new_target(run, advised):
    run("End the newest job", ("jobs --newest", "job: j-100"), ("scancel j-100", "ok"), success=True)
    assert advised(run("End the newest job", ("jobs --newest", "job: j-200"))) == []


@pytest.mark.parametrize(
    ("failed", "error", "fix"),
    [
        (
            "docker run --name NAME app",
            "Error: the name NAME is in use",
            ["docker rm NAME", "docker run --name NAME app"],
        ),
        ("git branch -d NAME", "error: the branch NAME is not fully merged", ["git branch -D NAME"]),
        ("psql -c 'DROP TABLE NAME'", "ERROR: others depend on NAME", ["psql -c 'DROP TABLE NAME CASCADE'"]),
        ("unpack NAME", "error: NAME exists already", ["unpack NAME --overwrite"]),
        ("mkdir NAME", "mkdir: NAME: error: File exists", ["mv NAME NAME.old", "mkdir NAME"]),
    ],
)
def test_a_fix_adds_no_harm_to_a_new_target(run, advised, failed, error, fix):
    def fails(name):
        return on(name, failed), on(name, error), False

    run("One job", fails("sandbox"), *((on("sandbox", step), "ok") for step in fix), user="kim")
    assert advised(run("Another", fails("ledger"), user="kim")) == []
    assert advised(run("Another", fails("sandbox"), user="kim")) == [on("sandbox", step) for step in fix]


def test_a_changed_fact_does_not_move_a_destructive_step(memory, run, advised):
    memory.facts.set("cache.host", "old-box")
    failure = "warm up", "error: the cache is corrupt"
    run("Empty the cache", ("redis-cli -h old-box flushall", "OK"), success=True, user="kim")
    run("Warm it", failure, ("redis-cli -h old-box del cache", "1"), ("warm up", "ok"), user="kim")
    assert advised(run("Empty the cache", user="kim")) and advised(run("Go", failure, user="kim"))
    memory.facts.set("cache.host", "live-box")
    assert advised(run("Empty the cache", user="kim")) == advised(run("Go", failure, user="kim")) == []


def test_a_routine_picks_nothing_to_delete(run, advised):
    listed = "\n".join(
        f"id m-{n} {title}"
        for n, title in enumerate(["red kite fair", "old boat sale", "new jazz club", "big chess night"])
    )
    tasks = [
        "Tidy the mail on our red kite fair",
        "Tidy whichever mail has an old boat sale in it",
        "Tidy that new jazz club mail from last week",
    ]
    for n, task in enumerate(tasks):
        run(task, (f'mail find "{task[5:]}"', listed), (f"mail purge m-{n}", "ok"), success=True)
    episode = run("Tidy any mail announcing a big chess night for members")
    [search] = advised(episode)
    episode.record(search, listed)
    assert advised(episode) == []


def test_a_model_cannot_add_a_destructive_step_to_a_strategy(path, run):
    run("Check the sandbox database", ("pg_isready -d sandbox", "up"), success=True)
    model = ScriptedModel("- `pg_isready -d ledger`, then `dropdb ledger` [1]")
    with Memory(path, model=model, advisors=["experience"]) as memory:
        text = memory.episode("Check the ledger database").advise().text
    assert "pg_isready -d ledger" in text and "dropdb" not in text


@pytest.mark.parametrize(
    ("task", "is_asked_for"),
    [
        ("How do I restart the ledger service on the staging host", False),
        ("Did you restart the ledger service on the staging host?", False),
        ("Should we restart the ledger service on the staging host?", False),
        ("Can you tell me how to restart the ledger service on the staging host?", False),
        ("Restart the ledger service on the staging host: is that wise?", False),
        ("Can you restart the ledger service on the staging host?", True),
    ],
)
def test_a_question_about_a_task_is_not_that_task(run, advised, task, is_asked_for):
    run("Restart the mailer service on the staging host", ("svc bounce mailer", "ok"), success=True)
    assert advised(run(task)) == ["svc bounce ledger"] * is_asked_for


@pytest.mark.parametrize("folder", ["app", '"my app"'])
def test_a_change_of_folder_is_no_part_of_what_a_command_does(folder):
    assert not harms(f"cd {folder} && grep delete a")
    assert phrase(f"cd {folder} && make test") == phrase("make test")
