"""From what the user gave to a model that can be asked. Nothing heavy is imported until its first call."""

from __future__ import annotations

import re

from hardwon.errors import InvalidInputError
from hardwon.models.adapter import Adapter
from hardwon.models.dependable import Dependable
from hardwon.models.own import Own
from hardwon.models.protocol import Model

_FORMS = "openai:NAME, anthropic:NAME, openrouter:NAME, ollama:NAME, openai:NAME@URL or local:REPO_OR_FOLDER"
_HOSTED = re.compile(r"(openai|anthropic|openrouter|ollama):(\S+?)(?:@(https?://\S+))?")
# A model's name may hold an @, but an address without its scheme would send the prompt to the wrong server.
_LOOKS_LIKE_ADDRESS = re.compile(r"@(?:$|localhost|[^/]*[:.])|://")


def open_model(given: str | Model) -> Adapter:
    """A model that keeps its deadline, retries, reads its replies, and raises only `ModelError`."""
    if isinstance(given, Adapter):
        return given
    if isinstance(given, str):
        return Dependable(_named(given))
    if isinstance(given, type) or not isinstance(given, Model) or not isinstance(given.name, str):
        raise InvalidInputError(
            f"a {type(given).__name__} is no model: give a name such as 'openai:gpt-4.1-mini',"
            " or an instance that has name and complete"
        )
    return Dependable(Own(given))


def _named(name: str) -> Adapter:
    if name.startswith("local:") and "://" not in name and (source := name.removeprefix("local:").strip()):
        from hardwon.models.local import Local

        return Local(source)
    shown = re.sub(r"(?s)(@|://).+", r"\1…", name)  # what follows may hold a password
    if not (match := _HOSTED.fullmatch(name)):
        raise InvalidInputError(f"{shown!r} names no model: write {_FORMS}")
    provider, model, url = match.groups()
    if _LOOKS_LIKE_ADDRESS.search(model):
        raise InvalidInputError(f"{shown!r} names no server: write {provider}:NAME@http://HOST:PORT/PATH")
    from hardwon.models.hosted import Hosted

    return Hosted(provider, model, url)
