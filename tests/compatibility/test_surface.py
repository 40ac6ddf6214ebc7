import pytest
from compatibility.record import PARTS, promised
from compatibility.surface import broken

HEAVY = {"extras": {"mcp": "mcp", "langchain": "langchain", "agents": "openai-agents"}, "outputs": {}}


@pytest.mark.parametrize("name", [pytest.param(n, marks=[pytest.mark.heavy] * (n in HEAVY)) for n in PARTS])
def test_what_was_promised_is_kept_and_what_is_new_is_recorded(name, require):
    for module, extra in HEAVY.get(name, {}).items():
        require(module, extra)
    present = list(PARTS[name]())

    assert broken(promised(name), present) == [], "it was released, so it stays: add the new beside it"
    assert present == promised(name), "if users need this for ever, record it with `make promises`"


@pytest.mark.parametrize(
    ("old", "new", "kept"),
    [
        ("f(a, *, b=1)", "f(a, c=2, *, d=3, b=1)", True),
        ("f(a)", "f(a, *, b=1)", True),
        ("R{a, b}", "R{c, b, a}", True),
        ("f(a, *, b=1)", "g(a, *, b=1)", False),
        ("f(a, *, b=1)", "f(a, *, b=2)", False),
        ("f(a, *, b=1)", "f(a, *, b=1, c)", False),
        ("f(a, b=1)", "f(a, *, b=1)", False),
        ("f(a, b)", "f(b, a)", False),
        ("R{a, b}", "R{a}", False),
        ("P[a]", "P[a, b]", False),
    ],
)
def test_an_addition_is_told_from_a_break(old, new, kept):
    assert broken([old], [new]) == ([] if kept else [old])
