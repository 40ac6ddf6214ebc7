import html
import json
import re
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from pictures import png
from proxying import ERROR, FIX, serving, teach_the_fix

from hardwon import Config, Hint, Memory, StepSource, inspector
from hardwon.admin.stats import collect
from hardwon.connect.server.access import Access, Grant
from hardwon.memories.history.recall.weights import Shape, Weights
from hardwon.store.notes import Note


def words(response):
    """What a reader sees."""
    page = response.raise_for_status().text.partition("<main")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())


def walk(client, address, pattern):
    """What matches the pattern on each page, to the last."""
    found = []
    while address:
        page = client.get(address).raise_for_status().text
        found.append(re.findall(pattern, page))
        following = re.search(r'rel="next" href="/inspector/([^"]*)"', page)
        address = following and html.unescape(following[1])
    return found


def dump(path):
    with closing(sqlite3.connect(path)) as db:
        return list(db.iterdump())


def test_an_empty_store_says_what_to_do_first(client):
    assert "hardwon import PATH" in words(client.get(client.base_url.join("/")))
    for page in ("episodes", "lessons", "facts", "queue", "audit", "scopes", "reports"):
        assert re.search("No |Nothing |no report", words(client.get(page)))


def test_reading_and_trying_write_nothing(client, pages, path):
    before = dump(path)
    for page in pages:
        client.get(page).raise_for_status()
    asked = {"task": "Build the site", "action": "python site.py", "observation": ERROR}
    answer = words(client.post("try", data=asked))
    assert "It would speak" in answer and FIX in answer and "Start the server" in answer
    assert "Give the action" in words(client.post("try", data=asked | {"action": ""}))
    assert dump(path) == before


def test_no_view_scans_a_table(client, pages, memory):
    database, statements = memory._engine.store.database._raw, []
    database.set_trace_callback(statements.append)
    for page in pages:
        client.get(page).raise_for_status()
    database.set_trace_callback(None)
    for sql in {each for each in statements if each.lstrip().startswith("SELECT") and "'main'" not in each}:
        plan = [row[3] for row in database.execute(f"EXPLAIN QUERY PLAN {sql}")]
        derived = {line.split()[1] for line in plan if line.startswith(("CO-ROUTINE", "MATERIALIZE"))}
        scanned = {line.split()[1] for line in plan if re.fullmatch(r"SCAN \w+", line)} - derived
        assert not scanned, (sql, plan)
    assert len(statements) > 100


def test_the_overview_gives_the_live_effect_and_follows_a_corrected_outcome(client, memory, path):
    memory.facts.set("staging.host", "db-7")
    with Memory(path, config=Config(holdout=0.5)) as agent:
        for n in range(40):
            episode = agent.episode("Reach the staging host", id=f"run-{n}")
            episode.finish(success=episode.advise().status == "spoke")
    assert "It helps" in (before := words(client.get(""))) and "in the last 40 episodes" in before
    assert before.count("episodes, from") == 10
    with Memory(path, config=Config(holdout=0.5)) as agent:
        (late := agent.episode("Reach the staging host", id="late")).advise()
        late.finish(success=False)
        assert f"put at {collect(agent).proof.memory.mean:+.2f}" in (before := words(client.get("")))
    episode = memory.resume("run-39")
    episode.finish(success=not episode.info().success)
    assert f"put at {collect(memory).proof.memory.mean:+.2f}" in words(client.get("")) != before


def test_a_step_shows_the_links_of_the_ranker_in_use_and_the_default_has_none(client, memory, path, tmp_path):
    episode = memory.episode("Look", id="a")
    for command in ("ls logs", "pwd", "ls logs"):
        episode.record(command, f"{command} worked")
    assert "History around it" not in words(client.get("step?id=a&n=2"))

    linking = replace(Weights.untrained(), shape=Shape())
    linking.save(tmp_path / "linking.npz")
    linking.with_arrays({"edge.0.bias": [-99]}).save(tmp_path / "aloof.npz")
    shown = {"linking": "step 0 · by its", "aloof": "to none nearby", "lost": "cannot be read as a ranker"}
    for name, text in shown.items():
        with Memory(path, config=Config(ranker=str(tmp_path / f"{name}.npz"))) as client.app.state.memory:
            assert text in words(client.get("step?id=a&n=2"))


def test_a_step_shows_each_verdict_and_fault_and_the_notes_of_its_time(client, memory, path):
    class Fickle:
        name = "fickle"

        def propose(self, situation):
            yield Hint(kind="note", text="A weak thought", sources=(StepSource("a", 0),), score=0.01)
            yield Hint(kind="note", text="A fine thought", sources=(StepSource("a", 0),))
            raise OSError("the disk is gone")

    with Memory(path, advisors=[Fickle()], config=Config(shadow=True)) as agent:
        episode = agent.episode("Think", id="a")
        for command in ("ls logs", "pwd", "ls logs"):
            episode.record(command, f"{command} worked", images=png())
            episode.advise()
    with memory._engine.store.write() as tx:
        note = Note(kind="knowledge", text="Short-lived", sources=(), step=1, at=datetime.now(UTC))
        tx.notes.revoke(1, [tx.notes.add(1, note).number], 2, "it was wrong")
    for page in ("episode?id=a", "step?id=a&n=1"):
        text = words(client.get(page))
        assert all(part in text for part in ("not relevant enough", "held back", "A weak", "A fine"))
    assert ["Short-lived" in words(client.get(f"step?id=a&n={n}")) for n in range(3)] == [False, True, False]
    [image] = set(re.findall(r'src="/inspector/(image[^"]*)', client.get("episode?id=a").text))
    assert client.get(html.unescape(image)).content == png()

    with Memory(path, advisors=[Fickle()]) as agent:
        agent.resume("a").advise(refresh=True)
    assert all("the disk is gone" in words(client.get(page)) for page in ("", "episode?id=a"))


def test_paging_reaches_every_episode_and_step_once(client, memory):
    for n in range(30):
        memory.episode(f"Sweep room {n}", id=f"room-{n}").finish(success=n % 3 > 0)
    long = memory.episode("Count", id="long")
    for n in range(60):
        long.record(f"echo {n}", "sweep", ok=n % 2 == 0)
    long.advise()
    row, step = r'class="whole" href="[^"]*id=([\w-]+)', r'aria-label="Step (\d+) in full"'

    for address, sizes in (("episodes", [25, 6]), ("episodes?q=sweep", [25, 6])):
        listed = walk(client, address, row)
        assert list(map(len, listed)) == sizes and len({id for page in listed for id in page}) == 31
    assert walk(client, "episodes?outcome=failed", row) == [[f"room-{n}" for n in range(27, -1, -3)]]
    assert walk(client, "episodes?q=long", row) == walk(client, "episodes?outcome=running", row) == [["long"]]
    for address, steps in (("at=0", range(60)), ("only=failures", range(1, 60, 2)), ("", range(35, 60))):
        assert [int(n) for page in walk(client, f"episode?id=long&{address}", step) for n in page] == [*steps]


def test_lessons_and_facts_are_ranked_by_use_and_by_credit(client, memory, path):
    for day, key in enumerate(("red.gate", "green.gate", "blue.gate"), 1):
        # The lots are drawn from a fact's id, and that from its time.
        memory.facts.set(key, f"{key}-value", at=datetime(2025, 1, day, tzinfo=UTC))
    with Memory(path, config=Config(hint_holdout=0.5)) as agent:
        for n in range(18):
            colour = "green" if n % 3 else "red"
            episode = agent.episode(f"Open the {colour} gate", id=f"run-{n}")
            episode.finish(success=(episode.advise().status == "spoke") == (colour == "green"))

    def keys(query):
        return walk(client, f"facts?{query}", r"key=(\w+)\.gate")[0]

    assert keys("order=newest") == ["blue", "green", "red"] and keys("") == ["green", "red", "blue"]
    assert keys("order=help") == keys("order=harm")[::-1] == ["green", "red"]
    assert keys("q=%25") == [] and keys("q=BLUE") == ["blue"]

    teach_the_fix(memory)
    memory.resume("teacher").finish(success=True)
    pupil = memory.episode("Start the server")
    pupil.record("python server.py", ERROR)
    assert pupil.advise().status == "spoke"
    kinds = r"<small><b>(\w+)</b>"
    assert walk(client, "lessons", kinds) == [["fix", "procedure"]]
    assert walk(client, "lessons?order=newest", kinds) == [["procedure", "fix"]]


def test_facts_can_be_seen_as_of_any_date(client, memory):
    for month, host in ((3, "db-march"), (6, "db-june")):
        memory.facts.set("host", host, at=datetime(2020, month, 1, tzinfo=UTC))
    for page in ("facts?", "fact?key=host&"):
        seen = [words(client.get(f"{page}as_of=2020-{month:02}-15")) for month in (1, 4, 7)]
        assert ["db-march" in text for text in seen[:2]] == [False, True]
        assert ["db-june" in text for text in seen] == [False, False, True]
    assert "db-june" not in words(client.get("facts?state=pending&as_of=2020-04-15"))


def test_a_report_opens_from_its_folder_and_no_other_file_does(client, tmp_path):
    (folder := tmp_path / "reports/first").mkdir()
    (folder / "report.html").write_text("<style>a{}</style><main>Did memory help?</main>")
    delta = {"mean": 0.3, "low": 0.1, "high": 0.5, "verdict": "helps"}
    result = {"suite": "chores", "actor": "a script", "arms": {"off": {}}, "deltas": {"on": delta}}
    (folder / "report.json").write_text(json.dumps(result))
    (tmp_path / "private.html").write_text("private")
    (tmp_path / "reports/report.html").symlink_to(tmp_path / "private.html")

    assert "+0.30" in words(client.get("reports"))
    [[address]] = walk(client, "reports", r'href="/inspector/(report\?[^"]*)')
    assert words(client.get(address)).endswith("Reports Did memory help?")
    assert client.get("report?id=../private.html").status_code == 404
    (folder / "report.json").write_text("[")
    assert "reports/first" in words(client.get("reports"))


@pytest.mark.parametrize(
    ("status", "addresses"),
    [
        (
            404,
            "nowhere episode step?id=pupil&n=9 lesson?id=x fact?key=x image?id=x erase?key=x lesson/restore",
        ),
        (
            422,
            "episodes?before=x lessons?offset=-1 facts?as_of=x facts?order=x erase episodes?q=%ff ?scope=%20",
        ),
    ],
)
def test_a_bad_address_gets_a_page_that_says_so(client, fix, status, addresses):
    for address in addresses.split():
        response = client.get(address)
        assert (response.status_code, 'role="alert"' in response.text) == (status, True), address


def test_a_token_sees_only_its_scopes_and_what_they_inherit(memory, fix):
    memory.scoped("private").episode("A private task", id="secret")
    access = Access(tokens={"team-token": Grant(("team",))})
    with serving(memory.scoped("team", inherit=["default"]), access=access) as client:
        inspector.mount(client.app)
        login = client.get("/inspector/", headers={"accept": "text/html"})
        assert login.status_code == 401 and "Sign in" in login.text
        client.auth, client.headers["origin"] = ("", "team-token"), str(client.base_url)

        for page in ("episode?id=secret&scope=private", "?scope=private", "reports"):
            assert client.get(f"/inspector/{page}").status_code == 403
        assert "private" not in client.get("/inspector/scopes").text + client.get("/inspector/").text
        assert client.get(f"/inspector/lesson?id={fix}&from=private").status_code == 404
        assert "It is inherited" in words(client.get(f"/inspector/lesson?id={fix}&from=default"))
        for query, status in (("", 404), ("&scope=default", 403)):
            revoked = client.post(f"/inspector/lesson/revoke?id={fix}{query}", data={"reason": "no"})
            assert revoked.status_code == status
    assert memory.lessons.list(state="revoked") == []
