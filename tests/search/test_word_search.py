import pytest

from hardwon import InvalidInputError, ToolCall


def test_a_hit_says_where_it_came_from(memory):
    episode = memory.episode("Rotate the certificates", id="e")
    episode.record("ls", "notes.txt")
    episode.record(ToolCall("write", {"text": "first\nnginx"}), "saved")

    [task], [step] = memory.search("certificate"), memory.search("nginx")
    assert (task.kind, task.episode, task.step, task.text) == ("task", "e", None, "Rotate the certificates")
    assert (step.kind, step.episode, step.step, step.scope) == ("step", "e", 1, "default")


def test_the_best_k_hits_come_first(memory):
    episode = memory.episode("task")
    for n in range(20):
        episode.record("check", "billing timeout" if n == 7 else f"billing fine {n}")
    hits = memory.search("billing timeout", k=3)
    assert len(hits) == 3 and hits[0].step == 7
    assert hits[0].score > hits[1].score
    assert memory.search("billing", k=0) == []
    assert len(memory.search("billing", k=10**30)) == 20


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("数据库连接超时，请重试", "超时"),
        ("数据库连接超时，请重试", "库"),
        ("运行pytest失败", "pytest"),
        ("データベースの接続に失敗しました", "接続"),
        ("서버에서 오류가 발생했습니다", "오류"),
        ("ไม่พบไฟล์ที่ต้องการ", "พบ"),
    ],
)
def test_case_15_short_words_are_found_in_scripts_without_spaces(memory, text, query):
    episode = memory.episode("task")
    episode.record("run", "一切正常")
    episode.record("run", text)
    assert [hit.step for hit in memory.search(query)] == [1]


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("Café STRASSE", "cafe"),
        ("ОШИБКА сети", "ошибка"),
        ("फ़ाइल नहीं मिली", "मिली"),
        ("deployed twice", "deploys"),
        ("max_retry_count", "retries"),
        ("one\0two\ud800three", "three"),
    ],
)
def test_case_accents_and_endings_do_not_matter(memory, text, query):
    memory.episode(text)
    assert [hit.text for hit in memory.search(query)] == [text]


@pytest.mark.parametrize("query", ["", " ", '"', "a AND (", "NEAR(x y)", "terms:*", "'; --", "\0", "\udfff"])
def test_a_query_is_never_syntax(memory, query):
    memory.episode("some task")
    assert memory.search(query) == []


@pytest.mark.parametrize(("query", "k"), [(None, 1), (b"x", 1), ("x", -1), ("x", 1.5), ("x", True)])
def test_a_bad_search_is_refused(memory, query, k):
    with pytest.raises(InvalidInputError):
        memory.search(query, k=k)
