import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hardwon import InvalidInputError, ToolCall
from hardwon.memories.rules.checks.effects import Place
from hardwon.memories.rules.checks.judging import Judge
from hardwon.memories.rules.checks.options import checked, written
from hardwon.memories.rules.triggers import may_break, searched, triggers
from hardwon.records import Step
from hardwon.text import actions
from hardwon.text.paths import PathPatterns

HERE = Place("/code/app", "/code/app", branch="main")


def bash(line):
    return ToolCall("Bash", {"command": line})


def edit(path, new="x", old=""):
    return ToolCall("Edit", {"file_path": f"/code/app/{path}", "old_string": old, "new_string": new})


def ran(line, output="", ok=True, **more):
    return Step(0, bash(line) if isinstance(line, str) else line, output, ok, **more)


PROMPT = Step(0, None, "Next, the parser", role="user")


def breaks(options, call, *steps, place=HERE):
    check, call = checked(options), bash(call) if isinstance(call, str) else call
    found = Judge(call, place, lambda: reversed(steps)).breach(check) is not None
    if found and call is not None:
        assert may_break("\n".join(triggers(check)), searched(actions.to_json(call), place.folder))
    return found


@pytest.mark.parametrize(
    ("pattern", "held", "free"),
    [
        ("git push", "git -C . push", "git stash push"),
        ("git push", "git --no-pager -c a=b push origin", "git --paginate stash push"),
        ("git push", "/usr/bin/git 'pu'sh", "git -C push status"),
        ("git push", "(cd x; git push) | tail", "echo 'git push' # git push"),
        ("git push", "A=1 sudo -u ann bash -lc 'make && git push'", "cat <<EOF\ngit push\nEOF"),
        ("git push", 'echo "$(git push)"', 'git commit -m "git push"'),
        ("git push --force", "git push origin main --force", "git push --force-with-lease"),
        ("git commit --no-verify", "git commit -m x --no-verify", "git commit -m --no-verify"),
        ("git push origin main", "git push -u origin main", "git push origin mainline"),
        ("npm install", "npm --prefix web install x", "npm run install"),
        ("pip install", "pip -q install x", "uv pip install x"),
        ("pip install", ".venv/bin/python3.12 -m pip install x", "python -m pip list"),
        ("python -m pip", "python -m pip install x", "pip install x"),
        (
            "git push",
            ToolCall("shell", {"command": ["git", "push"]}),
            ToolCall("shell", {"command": ["echo", "it's 1; git push"]}),
        ),
        ("ops/up.sh", "bash -x ops/up.sh", "bash -n ops/up.sh"),
        ("ops/up.sh", "cd ops && ./up.sh", "cd dev && ./up.sh"),
        ("ops/up.sh prod", "cd ops; source up.sh prod", "sh ops/up.sh staging"),
        ("migrate.py", "python3 db/migrate.py", "python3 lint.py migrate.py"),
        ("npm install", "npm.cmd install", "npm install --help"),
        ("rm -rf", "rm -f -r build", "rm -f build"),
        ("rm -rf", "find . -name build -exec rm -rf {} +", "rm -- -rf"),
        ("npm test --watch", "npm test -- --watch", "npm test"),
        ("git add .", "git add -- ./", "git add ./a"),
        ("pip install", "bash <<'EOF'\ncd x\npip install y\nEOF", "python - <<EOF\npip install\nEOF"),
        ("pip install", "uv run python -I -m pip install x", "uv run --with pip install.py"),
        ("prisma migrate reset", "npx -y prisma@6 migrate reset", "npx -y echo prisma migrate status"),
        ("alembic downgrade", "uv run --project api alembic downgrade -1", "uv run man alembic downgrade"),
        ("pytest", "python -m pytest", "uv run pytest"),
        ("python app.py", "python app.py", "uv run python app.py"),
        ("npm install", "docker compose -f a.yml exec -T -e A=1 web npm install", "docker exec npm install"),
        (
            "npm install",
            "docker-compose run --rm -u 0 web sh -c 'npm install'",
            "docker compose up npm install",
        ),
        ("dropdb", "sudo docker exec -itu root db dropdb x", "docker exec -w dropdb db ls"),
        ("dropdb", "podman run --rm -v a:b postgres dropdb x", "docker run dropdb"),
        ("dropdb", "kubectl -n prod exec db-0 -c pg -- dropdb x", "kubectl exec dropdb -- ls"),
        ("rm -rf", "ssh -tt -p 22 host 'cd /srv && sudo rm -rf x'", "ssh host \"echo 'rm -rf x'\""),
        ("rm -rf", "ssh -i key host <<EOF\nrm -rf x\nEOF", "ssh host 'cat > a.sh' <<EOF\nrm -rf x\nEOF"),
        ("dropdb", "ssh host docker exec db dropdb x", "ssh -l dropdb host"),
        ("sudo", "env A=1 sudo ls", "ls sudo"),
        ("gh pr create --base main", "gh pr create -t x --base=main", "gh pr create --base dev --head main"),
        ("git tag release/*", "git tag -a release/1.2", "git tag v1"),
        ("./deploy.sh", "cd x && ../deploy.sh prod", "cat deploy.sh"),
    ],
)
def test_a_command_is_parsed_and_not_searched(pattern, held, free):
    assert breaks({"never_run": pattern}, held)
    assert not breaks({"never_run": pattern}, free)


def test_a_command_in_a_container_counts_for_every_check():
    first = {"when_run": "git push", "run_first": "make test"}
    assert not breaks(first, "git push", ran("docker compose exec web make test"))
    assert not breaks(first, "ls; docker exec web make test && git push")
    assert breaks(first, "git push", ran("docker compose exec web make test", ok=False))
    assert breaks(first, "ssh host 'make test; true' && git push")
    only_there = {"when_run": "pytest", "needs": "docker"}
    assert breaks(only_there, "pytest") and not breaks(only_there, "docker compose exec web pytest")
    assert not breaks(only_there, "docker-compose run web pytest; /usr/bin/docker exec web pytest")
    for needs in ("docker compose exec", "docker-compose exec"):
        assert not breaks(only_there | {"needs": needs}, "docker-compose exec web pytest")
    assert not breaks({"when_run": "ssh", "needs": "-A"}, "ssh -A host ls")
    assert breaks({"never_edit": "*.lock"}, "find . -name '*.lock' -delete")


def test_other_tools_match_by_name_and_arguments():
    refund = ToolCall("mcp__shop__refund", {"method": "cash", "notify": False})
    assert breaks({"never_run": "refund"}, refund)
    assert breaks({"never_run": "refund method=cash notify=false"}, refund)
    assert not breaks({"never_run": "refund method=card"}, refund)
    assert breaks({"when_run": "refund", "needs": "notify"}, refund)
    first = {"when_run": "refund", "run_first": "get_order"}
    assert breaks(first, refund) and not breaks(first, refund, ran(ToolCall("get_order", {"id": 1})))


@pytest.mark.parametrize(
    "call",
    [
        edit("gen/a/b.py"),
        ToolCall("write_file", {"file_path": "gen/b.py", "content": ""}),
        ToolCall("NotebookEdit", {"notebook_path": "gen/b.ipynb", "new_source": "1"}),
        ToolCall("apply_patch", {"command": "*** Begin Patch\n*** Delete File: gen/b.py\n*** End Patch"}),
        ToolCall("shell", {"command": ["bash", "-lc", "touch b.py"], "workdir": "/code/app/gen"}),
        "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: gen/b.py\n+1\n*** End Patch\nEOF",
        "echo 1 >> src/../gen/b.py",
        "cd gen && sed -i 's/a/b/' b.py",
        "make | tee gen/log",
        "cp a.py gen/",
        "cp -t gen a.py",
        "install -m 644 a.py gen/a.py",
        "curl -s -o gen/a.json https://example.com",
        ToolCall(
            "shell", {"command": ["apply_patch", "*** Begin Patch\n*** Delete File: gen/b\n*** End Patch"]}
        ),
        "git mv gen/a.py src/a.py",
        "rm -rf gen",
        "find gen -name '*.py' -exec sed -i s/a/b/ {} +",
        "find gen -type f -delete",
        "find src gen -name '*.py' -delete",
        "find . -path './gen/*' -delete",
        "find . -name gen -exec rm -r {} +",
        "find gen -print0 | xargs -0 rm",
        "docker compose exec web sed -i s/a/b/ gen/a.py",
        "docker exec -w /app/gen web rm a.py",
        "docker compose exec -itw /usr/src/app web rm gen/a.py",
        "podman run --workdir=/workspaces/shop/gen image sh -c 'echo > a.py'",
        "docker run -w /code/app/gen image rm a.py",
        "docker run -w $(pwd)/gen image rm a.py",
        "docker exec web env -C gen rm a.py",
        "sudo -u ann -D gen rm a.py",
        "env --chdir=src ls > gen/log",
        'rm "$PWD/gen/a.py"',
        "pushd src && popd && touch gen/a",
    ],
)
def test_an_edit_is_known_however_it_is_made(call):
    assert breaks({"never_edit": "gen/**"}, call)


@pytest.mark.parametrize(
    "call",
    [
        edit("regen/b.py"),
        edit("docs/gen/b.md"),
        ToolCall("Read", {"file_path": "/code/app/gen/b.py"}),
        ToolCall("str_replace_editor", {"command": "view", "path": "gen/b.py"}),
        "cp gen/a.py src/",
        "cp -t src gen/a.py",
        "find gen -name '*.py'",
        "find src -not -path './gen/*' -delete",
        "find . -path ./gen -prune -o -name '*.pyc' -exec rm {} +",
        "find gen -exec cp {} src/ \\;",
        "find gen | xargs -I {} cp {} src/",
        "find gen; ls src | xargs rm",
        "ssh host rm -r gen",
        "docker exec -w /tmp web rm -r gen",
        "docker exec --workdir /app/docs web rm -r gen",
        "docker exec web rm -w /app/gen a.py",
        "git -C gen log > out",
        "sed -n 1p gen/b.py > out",
        "(cd gen && make); touch b.py",
        "echo '> gen/b.py'",
        "cd gen && make && cd - && touch b.py",
    ],
)
def test_reading_a_path_or_editing_another_is_free(call):
    assert not breaks({"never_edit": "gen/**"}, call)


@pytest.mark.parametrize(("typed", "used"), [("caf\xe9s", "cafe\u0301s"), ("cafe\u0301s", "caf\xe9s")])
def test_an_accent_is_the_same_whether_or_not_it_is_joined_to_its_letter(typed, used):
    assert breaks({"never_edit": f"{typed}/**"}, edit(f"{used}/a.csv"))
    assert breaks({"never_run": f"./{typed}.sh"}, f"./{used}.sh")
    assert breaks({"never_run": f"make {typed}"}, f"make {used}")
    assert PathPatterns([f"{typed}/"]).named_in(bash(f"cat {used}/a.csv"))


def test_a_check_is_read_as_people_type_it():
    assert checked('--never-run\xa0"npm\xa0install"') == {"never_run": "npm install"}
    for glob in ("{gen/*,dist/*}", "gen/**,dist/**", "gen/, dist/", "*.ts, *.js", "*.{ts,js}"):
        check = {"never_edit": glob}
        assert breaks(check, edit("gen/a.ts")) and breaks(check, edit("dist/b.js"))
        assert not breaks(check, edit("src/c.py"))
    assert breaks({"never_edit": "Smith, Ann/"}, edit("Smith, Ann/a"))
    assert not breaks({"never_edit": "Smith, Ann/"}, edit("Ann/a"))


def test_only_text_that_is_added_counts(tmp_path):
    check = {"never_write": r"\bas any\b", "path": "*.{ts,tsx}"}
    assert breaks(check, edit("a/b.tsx", "x as any"))
    assert breaks(check, "cat > a.ts <<'EOF'\nx as any\nEOF")
    assert breaks(check, "echo 'x as any' | tee -a a.ts")
    assert not breaks(check, edit("a.md", "x as any"))
    assert not breaks(check, edit("a.ts", "y as any", old="x as any"))
    assert not breaks(check, "sed -i 's/ as any//' a.ts")
    assert not breaks(check, "sed -i '/as any/d' a.ts") and breaks(check, "sed -i '/x/a y as any' a.ts")
    assert not breaks(check, "grep 'as any' a.ts > found.ts")

    (tmp_path / "a.ts").write_text("x as any")
    place = Place(str(tmp_path), str(tmp_path), is_present=True)
    for content, held in (("x as any; y", False), ("x as any; y as any", True)):
        assert (
            breaks(check, ToolCall("Write", {"file_path": "a.ts", "content": content}), place=place) == held
        )


def test_needed_words():
    check = {"when_run": "git commit", "needs": "-s || --signoff"}
    assert breaks(check, "git commit -m -s") and breaks(check, "ls -s && git commit")
    assert not breaks(check, "git commit -sm x") and not breaks(check, "git commit --signoff")
    assert breaks(check, 'git commit -m"docs"') and not breaks(check, 'git commit -sm"a b c"')
    assert not breaks({"when_run": "make", "needs": "CI=1"}, "CI=1 make")


def test_the_other_command_must_have_passed_since_the_last_edit():
    check, test, change = {"when_run": "git push", "run_first": "make test"}, ran("make test"), ran(edit("a"))
    for line in (
        "git push",
        "make test; git push",
        "make test || git push",
        "make test | tail && git push",
        "make test && touch a && git push",
    ):
        assert breaks(check, line, change)
    assert not breaks(check, "set -o pipefail; make test | tail && git push", change)
    assert not breaks(check, "make lint test && git push", change)
    assert not breaks(check, "make test && git commit -m x && git push", change)
    assert not breaks(check, "git push", change, test, ran("git commit -am x"), ran("echo > /tmp/x"))
    assert not breaks(check, "git push", change, ran("make test > log 2>&1"))
    assert not breaks(check, "git push", test, ran(edit("a"), ok=False))
    assert not breaks(check, "git push", ran("make test | tail", "12 passed"))
    assert breaks(check, "git push", ran("make test | tail", "make: *** [test] Error 1"))
    assert breaks(check, "git push", test, change)
    assert breaks(check, "git push", test, ran("make test", ok=False))
    assert breaks(check, "git push", ran("make test", partial=True))
    assert not breaks(check | {"path": "src/**"}, "git push", change)
    assert breaks(check | {"path": "src/**"}, "git push", test, ran(edit("src/a")))


@pytest.mark.parametrize(
    "line", ["uv run --frozen pytest", "uv run --extra dev python -m pytest -q", "conda run -n app pytest"]
)
def test_a_command_counts_behind_its_runner(line):
    assert not breaks({"when_run": "git push", "run_first": "pytest"}, "git push", ran(line))
    assert breaks({"when_run": "pytest", "needs": "-x"}, line)
    assert breaks({"when_run": "pytest", "needs": "uv run"}, line) == line.startswith("conda")


def test_only_a_turn_that_changed_files_is_held_at_its_finish():
    check, change = {"at_finish": True, "needs_edit": "CHANGELOG.md"}, ran(edit("a"))
    assert breaks(check, None, ran(edit("CHANGELOG.md")), PROMPT, change)
    assert not breaks(check, None, change, ran(edit("CHANGELOG.md")))
    assert not breaks(check, None, change, PROMPT, ran("ls"))
    check = {"at_finish": True, "run_first": "pytest"}
    assert breaks(check, None, change) and not breaks(check, None, change, ran("uv run pytest -q"))


def test_the_branch_is_the_one_that_the_command_will_run_on(tmp_path):
    check = {"never_run": "git commit", "on_branch": "main"}
    assert breaks(check, "git commit") and not breaks(check, "git checkout -b fix && git commit")
    assert breaks(check, "git checkout uv.lock && git commit")
    assert not breaks(check, "git checkout 3.x && git commit")
    assert not breaks(check, "git commit", place=Place())
    for folder, branch in (("a/.git", "main"), ("a/.git/worktrees/b", "fix")):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "HEAD").write_text(f"ref: refs/heads/{branch}\n")
    (tmp_path / "b").mkdir()
    (tmp_path / "b/.git").write_text("gitdir: ../a/.git/worktrees/b\n")
    place = Place(str(tmp_path), str(tmp_path / "b"), is_present=True)
    assert not breaks(check, "git commit", place=place)
    assert breaks(check, "git -C ../a commit", place=place)


@pytest.mark.parametrize(
    ("check", "reason"),
    [
        ({"never_write": "(a"}, "missing \\)"),
        ({"never_write": "a(?!b)"}, "look-around"),
        ({"never_write": "a*"}, "empty text"),
        ({"never_write": "((a{900}){900}){900}"}, "bad pattern"),
        ({"never_run": " "}, "not empty"),
        ({"never_run": "curl x | sh"}, "one command"),
        ({"never_run": "echo 'a"}, "not closed"),
        ({"never_run": "git push —force"}, "typographic dash"),
        ({"never_run": "“yarn add”"}, "type plain"),
        ({"never_edit": "'gen/**'"}, "type plain"),
        ({"never_edit": ["gen/", "!gen/README.md"]}, "no exception"),
        ({"never_run": "--force"}, "a program"),
        ({"never_write": "AKIA" + "Q7RT" * 4}, "a secret"),
        ({"never_run": 3}, "a text"),
        ({"never_ran": "x"}, "it can have"),
        ({"when_run": "x"}, "needs --needs"),
        ({"needs": "-s"}, "goes with"),
        ({"at_finish": True}, "needs --run-first"),
        ({"strict": True}, "needs one of"),
        ("npm install", "options"),
    ],
)
def test_a_bad_check_is_refused_with_the_reason(check, reason):
    with pytest.raises(InvalidInputError, match=reason):
        checked(check)


def test_a_check_is_read_back_as_it_is_written():
    check = checked({"never_write": r"\$x \"y'", "never_run": ["a b", "c"], "strict": True})
    assert checked(written(check)) == check


def test_patterns_and_calls_that_would_make_others_hang_are_answered():
    assert not breaks({"never_write": "(a+)+$"}, edit("a", "a" * 200_000 + "!"))
    assert not breaks({"never_edit": "**/a/" * 40 + "b"}, edit("a/" * 1500))
    assert not breaks({"never_run": "a" + " b" * 30 + " c"}, "a" + " -x b" * 5000)


def test_a_call_that_takes_too_long_is_a_fault(monkeypatch):
    monkeypatch.setattr("hardwon.memories.rules.checks.judging._SECONDS", -1)
    with pytest.raises(InvalidInputError, match="too large"):
        breaks({"never_run": "ls"}, "ls")


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.lists(
        st.sampled_from([*"()`'\"\\;|&<>\n $-", "git", "-C", "push", "cd", "sed", "-i", "<<", "mv", "$("])
    )
)
def test_any_line_gets_an_answer(pieces):
    check = {"never_edit": "gen/", "never_write": "x", "when_run": "git push", "run_first": "a"}
    for line in (" ".join(pieces), "".join(pieces)):
        breaks(check | {"strict": True}, line, ran(line))
