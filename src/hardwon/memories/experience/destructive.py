"""Tell whether an action deletes, overwrites, forces, kills, cancels or pays. In doubt, it does."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from hardwon.memories.experience import names
from hardwon.memories.experience.vocabulary import EVERYDAY
from hardwon.records import Action, ToolCall
from hardwon.text import actions, shell
from hardwon.text.patterns import regex
from hardwon.text.words import name_words, stem, words

_VERBS = """
    abort blkdiscard cancel cancelled cascade charge dd deactivate decommission del delete delgroup deluser
    deprovision destroy discard drop dropdb dropuser erase evict expunge flush flushall flushdb force forced
    groupdel kill killall mkfs overwrite pay pkill poweroff prune purge refund remove reset revoke rimraf
    rm rmdir rmi rmtree scancel shred shutdown taskkill teardown terminate transfer truncate uninstall
    unlink unpublish unsubscribe userdel void wipe wipefs withdraw
"""
_DESTROYS = frozenset(map(stem, _VERBS.split()))
# As a button's label or an argument these are everyday words, so they count only in the name of what is run.
_AS_A_NAME = frozenset(map(stem, ("buy", "checkout", "clear", "payment", "payout", "purchase", "sell")))
_IDIOMS = regex(
    r"(?i)\bgit\b.{0,200}? (?:clean|restore|filter-branch|checkout (?:\S+ )?(?:--|\.)(?!\S)|stash clear"
    r"|(?:branch|tag|push)\b.{0,200}? -d\b|push\b.{0,200}? [+:]\w)"
    r"|\bupdate \S+ set\b|\bor replace\b|\bcompose\b.{0,200}? down\b|\bcrontab -r|\bsed\b.{0,200}? -i"
    r"|\b(?:aws|docker|gcloud|podman|service|systemctl)\b.{0,80}? stop\b|\bfuser -k"
    r"|\bs3 rb\b|--(?:ours|theirs)\b|\bkubectl drain|replicas=0|\bpush --mirror"
    r"|\bcp /dev/null|(?:^|[;&] ?)(?::|true|echo(?: -n)?(?: \"\"| '')?|cat /dev/null)? ?> ?[^\s&>]"
)
# To most programs -f names a file.
_FORCED = regex(
    r"\b(?:git|rm|cp|mv|ln|branch|push|tag|replace)\b[^|;&\n]{0,200}? -(?:[a-z]{0,3}f[a-z]{0,3}|[BDM])\b"
)
_STATEMENT = regex(
    r"(?i)\b(?:drop (?:table|database|schema|index|view|column|user|role)|delete from|update \S+ set)\b"
    r"|(?:^|;)\s*truncate\b"
)
_PUT_DOWN = regex(r"^drop [\w ]+ (?:at|in|into|on|onto) ")
_MESSAGE = regex(
    rf"(?<!\S)(?:(?:{'|'.join(shell.MESSAGE_OPTIONS)}|find|grep|search)[ =]|title=|body=)"
    r"""(?:"[^"$`]*"|'[^']*'|"\$\(cat <<'(\w+)'\n(?>(?!\1\n).*\n)*+\1\n\s*\)")"""
)
_LOOKS = regex(r"(?:cat|grep|head|less|ls|man|rg|search|tail|which)(?![\w./-])")
_DATA_FILE = regex(
    r"(?<![\w./~-])[\w./~-]{0,200}\.(?!(?:sh|py|js|ts|rb|pl|ps1|sql|drop|kill|purge)\b)[a-z]{1,5}(?![\w(.])"
)
_OPEN = regex(r"<[\w?]+>")  # a placeholder, and no redirection
_WRITERS = frozenset({"cp", "mv", "rsync", "scp", "tee"})
_WRITING_TOOLS = frozenset({"copy", "create", "move", "put", "rename", "save", "upload", "write"})
_CODE = "action args code input keys method mode op operation query script sql statement text"
_CODE_ARGUMENTS = frozenset(_CODE.split())
_TWO_WORDS = regex(r"(?i)\b(?:close[ _-]?account|place[ _-]?order|send[ _-]?(?:money|funds))")
_PAYS_WITH = regex(r"(?i)payment_?(?:id|method)")
_SELECTS = frozenset({"cd", "checkout", "connect", "export", "login", "pushd", "select", "switch", "use"})


def harms(action: Action) -> set[str]:
    """The destructive things that it does, each by a word. Empty for a harmless action."""
    line = actions.command(action)
    if isinstance(action, str):
        return _in_line(action)
    found = _in_line(line) if line else set()
    if line is None and actions.only_reads(action):
        return {"statement" for value in actions.values(action) if _STATEMENT.search(value)}
    found |= set(_stems(action.name.rpartition("__")[2])) & (_DESTROYS | _AS_A_NAME)
    found |= {"pay"} if _TWO_WORDS.match(action.name.rpartition("__")[2]) else set()
    for key, value in _arguments(action.arguments):
        if value is True:
            found |= set(_stems(key)) & _DESTROYS
        elif value and _PAYS_WITH.match(key):
            found.add("pay")
        elif isinstance(value, str) and value != line:
            if key in _CODE_ARGUMENTS or value.isalpha():
                found |= _in_line(value)
            elif _STATEMENT.search(value):
                found.add("statement")
    return found


def written(action: Action) -> set[str]:
    """The files that it replaces, if they exist."""
    line = actions.command_line(action)
    if isinstance(action, ToolCall) and not line:
        if _WRITING_TOOLS.isdisjoint(name_words(f"{action.name} {actions.command(action) or ''}")):
            return set()
        given = (str(value) for key, value in action.arguments.items() if key.startswith(("dest", "target")))
        return set(given) or {actions.file_of(action)} - {""}
    files: set[str] = set()
    for command in shell.parse(_OPEN.sub("?", line)):
        files.update(command.writes)
        if not _WRITERS.isdisjoint(command.words[:3]) and len(command.words) > 1:
            files.add([word for word in command.words if not word.startswith("-")][-1])
    return files - {"/dev/null"}


def targets(action: Action) -> set[str]:
    """All that it names, beside options and the words for harm."""
    text = actions.command_line(action) or " ".join(actions.values(action))
    tokens = (span[0] for span in names.token_spans(text))
    return {token for token in tokens if token[0] != "-" and stem(token.lower()) not in _DESTROYS}


def names_target(action: Action) -> bool:
    """False where only a program and its subcommand are named."""
    command = shell.split_preamble(actions.command_line(action))[1].removeprefix("sudo ").split()
    subcommand = EVERYDAY.intersection(command[1:2]) if command and not harms(command[0]) else ()
    return bool(targets(action) - {"sudo", "HEAD", *command[:1], *subcommand})


def selection(done: Iterable[Action]) -> dict[str, str]:
    """The folder, branch, context or record that these actions left selected, by the verb that chose it."""
    chosen: dict[str, str] = {}
    for action in done:
        if line := actions.command_line(action):
            for command in shell.commands(line[:1000]):
                verbs = _SELECTS.intersection(
                    words(" ".join(word for word in command[:3] if " " not in word))
                )
                chosen |= dict.fromkeys(verbs, " ".join(command))
        elif isinstance(action, ToolCall):
            verbs = _SELECTS.intersection(name_words(action.name))
            chosen |= dict.fromkeys(verbs, actions.identity(action))
    return chosen


def _in_line(line: str) -> set[str]:
    """Quoted text counts too, since `ssh`, `psql` and `python` run it."""
    line = shell.split_preamble(line.strip())[1]
    # Not `only_reads`, which takes any verb such as "log" or "get" on trust.
    parsed = shell.parse(line)
    if parsed and all(each.words and _LOOKS.match(each.words[0]) and not each.writes for each in parsed):
        return set()
    line = _MESSAGE.sub("", line)
    found = set(_stems(_DATA_FILE.sub(" ", _PUT_DOWN.sub("", line)))) & _DESTROYS
    found |= set(_stems(re.split(r"[ (\[]", line, maxsplit=1)[0])) & _AS_A_NAME
    found |= {"pay"} if _TWO_WORDS.search(line) else set()
    found |= {stem("force")} if _FORCED.search(line) else set()
    return found | ({"overwrite"} if _IDIOMS.search(line) else set())


def _arguments(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from _arguments(item, key if _PAYS_WITH.match(key) else name)
    elif isinstance(value, list):
        for item in value:
            yield from _arguments(item, key)
    else:
        yield key, value


def _stems(text: str) -> Iterator[str]:
    return map(stem, name_words(text))
