from datetime import UTC, datetime

import pytest
from facts.fact_worlds import STYLES, generate
from hypothesis import given, settings
from hypothesis import strategies as st

from hardwon import Memory

PORT = "The staging database listens on port 5432"


@pytest.fixture
def learned(memory):
    """Learn sentences and give the texts of those that stay active, oldest first."""

    def learn(*sentences, replace=True):
        for sentence in sentences:
            memory.facts.learn(sentence, replace=replace)
        return active(memory)

    return learn


def active(memory):
    return [fact.text for fact in sorted(memory.facts.list(limit=1000), key=lambda fact: fact.active_at)]


@pytest.mark.parametrize(
    ("sentence", "key", "value"),
    [
        (PORT, "the staging database listens on port _", "5432"),
        ("billing is owned by the payments team", "billing is owned by the _", "payments team"),
        ("Alice's favourite editor is vim.", "alice's favourite editor is _", "vim"),
        ("API_URL = https://example.test/v1?a=B", "api_url = _", "https://example.test/v1?a=B"),
        ("The backup runs at 02:00 on weekdays", "the backup runs at _ on weekdays", "02:00"),
        ("The build command is `make all`", "the build command is _", "make all"),
    ],
)
def test_the_key_is_the_sentence_without_its_value(memory, sentence, key, value):
    fact = memory.facts.learn(sentence)
    assert (fact.key, fact.value) == (key, value)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (PORT, "The staging database listens on port 6543"),
        (PORT, "The staging database does not listen on port 5432"),
        (PORT, "The staging database no longer listens on port 5432"),
        ("billing doesn't use Redis", "billing uses Redis"),
        ("billing is owned by the payments team", "billing is owned by the platform team"),
        ("billing is owned by the payments team", "Billing is now owned by Dana Reyes."),
        ("Alice's favourite editor is vim", "Alice's favourite editor is Visual Studio Code"),
        ("Alice's favourite editor is vim", "The favourite editor of Alice is emacs"),
        ("API_URL = https://a.test", "export API_URL=https://b.test"),
        ("log level: debug", "log level: info"),
        ("timeout: 30 seconds", "timeout: 2 minutes"),
        ("The default branch is master", "The default branch was changed to main"),
        ("The default environment is staging", "The default environment is production"),
        ("Dark mode is enabled", "Dark mode is disabled"),
        ("billing keeps logs for 30 days", "billing keeps logs for 2 weeks"),
        ("billing has 3 replicas", "billing has 5 replicas"),
        ("billing uses Postgres for storage", "billing uses MySQL for storage"),
        ("Backups go to tape", "Backups go to glacier"),
        ("We deploy on fridays", "We deploy on mondays"),
        ("alice prefers tabs", "alice prefers spaces"),
        ("Priya drinks green tea", "Priya drinks espresso"),
        ("Tom drives a Volvo", "Tom drives a Honda"),
        ("omar banks with bank of the north", "omar banks with monzo"),
        ("The release manager is Ann", "The release manager is Bob instead of Ann"),
        ("The config file is at /etc/app.toml", "The config file is at /opt/app/config.toml"),
        ("The config file is /etc/App.toml", "The config file is /etc/app.toml"),
        ("Der Testserver läuft auf Port 80", "Der Testserver läuft auf Port 81"),
        ("La responsable du projet est Anne Roy", "La responsable du projet est Zoé"),
        ("测试数据库的端口是5432", "测试数据库的端口是6543"),
        ("项目的负责人是张三", "项目的负责人是李四"),
        ("データベースのポートは5432です", "データベースのポートは6543です"),
    ],
)
def test_the_first_contradiction_in_an_empty_store_replaces(learned, old, new):
    assert learned(old, new) == [new]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Service A listens on 81", "Service B listens on 80"),
        ("service a listens on 80", "service b listens on 80"),
        ("Worker 1 is on call", "Worker 2 is on call"),
        ("Worker 1 failed", "Worker 2 failed"),
        ("Port 80 is used by nginx", "Port 81 is used by nginx"),
        (PORT, "The production database listens on port 5432"),
        (PORT, "The staging database does not listen on port 80"),
        (PORT, "The staging database exposes metrics on port 9187"),
        ("billing listens on port 80", "billing connects to port 5432"),
        ("billing does not use Redis", "billing does not use Kafka"),
        ("billing is deprecated", "billing is owned by the payments team"),
        ("billing is fast", "billing is stateless"),
        ("The staging database is slow", "The staging database is encrypted"),
        ("Alice is a runner", "Alice is a doctor"),
        ("Alice Smith is tall", "Alice Smith is 30"),
        ("billing is written in Go", "billing is written by Dana"),
        ("billing has a cache", "billing has a queue"),
        ("billing has 3 replicas", "billing has 2 owners"),
        ("billing runs on Kubernetes", "billing runs on port 80"),
        ("billing uses Python 3.11", "billing uses Node 20"),
        ("billing uses Postgres for storage", "billing uses Redis for caching"),
        ("billing uses postgres for storage", "billing uses redis for caching"),
        ("The timeout is 30s for billing", "The timeout is 60s for search"),
        ("The timeout is 30s when the cache is cold", "The timeout is 5s when the cache is warm"),
        ("The owner of billing is Dana", "The owner of search is Dana"),
        ("The payments team owns billing", "The payments service owns billing"),
        ("The route from A to B is slow", "The route from B to A is fast"),
        ("The C++ compiler is clang", "The C compiler is gcc"),
        ("Ann lives in Oslo", "Anne lives in Rome"),
        ("Ann worked at Acme", "Ann works at Globex"),
        ("Note: keep the cache warm", "Note: rotate the keys"),
        ("Note: flaky", "Note: slow"),
        ("Never deploy on Friday", "Never deploy on Sunday"),
        ("Always run the tests", "Always run the linter"),
        ("API_URL = a", "API_KEY_URL = a"),
        ("服务器1已经停止", "服务器2已经停止"),
        ("张三是医生", "张三是北京人"),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_sentences_that_can_both_be_true_both_stay(learned, one, other, order):
    sentences = [one, other][::order]
    assert learned(*sentences) == sentences


@pytest.mark.parametrize(
    "new",
    [
        "the staging database now listens on port 6543.",
        "Staging database port changed to 6543",
        "We moved the staging database to port 6543",
        "The staging database has moved from port 5432 to port 6543",
        "staging database port: 6543",
        "The port of the staging database is 6543",
        "Update: the staging database's port is 6543, not 5432",
        "6543 is the port of the staging database",
        "The staging database is on port 6543",
        "Port for the staging database: 6543",
    ],
)
def test_case_04_a_change_in_other_words_leaves_one_active_value(memory, new):
    key = memory.facts.learn(PORT).key
    fact = memory.facts.learn(new, replace=True)
    assert (fact.key, fact.value, active(memory)) == (key, "6543", [new])


@pytest.mark.parametrize("replace", [True, False])
@pytest.mark.parametrize(
    "query", ["Which port does the staging database listen on?", "staging database port"]
)
@pytest.mark.parametrize(
    "new",
    [
        "The staging database uses port 6543",
        "The staging database can be reached on port 6543",
        "The staging database accepts connections on port 6543",
        "Use port 6543 for the staging database",
        "Port 6543 is where the staging database listens now",
    ],
)
def test_case_04_a_change_that_is_too_unsure_to_revoke_is_shown_first(memory, learned, new, query, replace):
    learned(PORT, new, replace=replace)
    assert [hit.text for hit in memory.facts.search(query)] == [new, PORT]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("The cache TTL is 60 seconds", "The TTL of the cache is 180 seconds"),
        ("Acme's CEO is Ann Roy", "The CEO of Acme is Dana Reyes"),
    ],
)
def test_case_04_an_attribute_in_capitals_may_come_before_its_owner(learned, old, new):
    assert learned(old, new, replace=True) == [new]


def test_a_newer_number_for_something_else_is_not_shown_first(memory, learned):
    learned(PORT, "The staging database proxy listens on port 6432", "The test database listens on port 1")
    assert memory.facts.search("Which port does the staging database listen on?")[0].text == PORT


def test_case_03_without_replace_all_stay_and_the_newest_comes_first(memory, learned):
    sentences = ["CI tests on 3.11", "CI tests on 3.12", "Service A listens on 81", "Service B listens on 80"]
    assert learned(*sentences, replace=False) == sentences
    newer, older = memory.facts.search("What does CI test on?")
    assert (newer.text, older.text) == ("CI tests on 3.12", "CI tests on 3.11")
    assert memory.facts.get(newer.key).conflicts == newer.chain[-1].conflicts == (older.text,)


def test_a_repeat_is_recognised_whatever_its_case_or_wording(memory, learned):
    learned(PORT, "the staging database listens on port 5432.", "The staging database's port is 5432")
    assert [fact.text for fact in memory.facts.list(state=None)] == [PORT]


def test_a_sentence_that_returns_has_its_old_key_and_value(memory, learned):
    first = memory.facts.learn(PORT)
    assert learned("The port of the staging database is 6543", PORT) == [PORT]
    assert [fact.value for fact in memory.facts.history(first.key)] == ["5432", "6543", "5432"]


@pytest.mark.parametrize("new", ["billing uses Kafka", "billing does not use Redis"])
def test_a_sentence_that_arrives_late_does_not_replace_a_newer_one(memory, new):
    memory.facts.learn(new)
    late = memory.facts.learn("billing uses Redis", replace=True, at=datetime(2024, 1, 1, tzinfo=UTC))
    assert (late.state, active(memory)) == ("revoked", [new])


def test_a_wording_that_fits_two_facts_replaces_neither(learned):
    sentences = ["billing listens on port 80", "billing connects to port 5432", "billing's port is 81"]
    assert learned(*sentences) == sentences


def test_a_sentence_never_rivals_a_fact_whose_key_was_given(memory, learned):
    memory.facts.set("staging.port", 5432)
    assert len(learned("staging.port = 6543")) == 2


@pytest.mark.parametrize("style", STYLES)
def test_a_generated_world_loses_no_true_sentence_and_answers_its_questions(memory, learned, style):
    world = generate(style, 400)
    assert set(learned(*world.sentences)) >= world.true
    for questions, k, least in ((world.single[:30], 1, 29), (world.multi[:30], 10, 24)):
        found = [
            answer in " ".join(hit.text for hit in memory.facts.search(q, k=k)) for q, [answer] in questions
        ]
        assert sum(found) >= least


@pytest.mark.parametrize("unit", ["a ", " ", "=", "is ", "Of of ", "数", '"', "1 ", "x: "])
@pytest.mark.parametrize("length", [990, 100_000])
def test_a_long_text_can_be_learned_and_asked_about(memory, unit, length):
    text = "x " + unit * (length // len(unit))
    assert memory.facts.get(memory.facts.learn(text).key)
    memory.facts.search(text)
    assert memory.episode(text).advise(draft=text).status != "failed"


GRAMMAR = "the a is was does not no longer of to from changed we if 80 Ann Ann's x runs = : 是 数据 `x` 's"
PIECES = st.sampled_from(GRAMMAR.split()) | st.text(st.characters(codec="utf-8", min_codepoint=1), max_size=3)


@settings(max_examples=150)
@given(st.lists(PIECES, min_size=1, max_size=8).map(" ".join).filter(str.strip))
def test_any_text_has_a_key_and_is_recognised_when_repeated(text):
    with Memory(":memory:") as memory:
        first, again = memory.facts.learn(text), memory.facts.learn(text)
        assert memory.facts.history(first.key) == memory.facts.list() == [again]
        memory.facts.search(text)
        episode = memory.episode(text)
        episode.message(text, role="user")
        assert episode.advise(draft=text).status != "failed"
