"""Settings. They come from arguments or flags, then HARDWON_* variables, then hardwon.toml."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, TypeAlias, get_args

from hardwon.classes import dataclass, field, replace
from hardwon.errors import ConfigError
from hardwon.records import Revocation
from hardwon.text.decoding import decode, parse_toml
from hardwon.text.logs import Log

StrategyMode: TypeAlias = Literal["auto", "low", "high", "max", "none"]

FILE_NAME = "hardwon.toml"
_log = Log()
_RANGES = {
    "token_budget": (1, None),
    "rule_budget": (400, None),
    "min_relevance": (0, 1),
    "cooldown": (0, 1_000_000),
    "holdout": (0, 1),
    "hint_holdout": (0, 1),
    "model_timeout": (0.01, 86_400),
    "token_cap": (0, None),
    "cost_cap": (0, None),
    "reminder_window": (1, 1_000_000),
    "reminder_interval": (1, 1_000_000),
    "strategy_k": (1, 1000),
    "history_window": (1, 1_000_000),
    "max_text_chars": (1000, None),
    "busy_timeout": (0, 2_000_000),
}
_FRACTIONAL = ("min_relevance", "holdout", "hint_holdout", "model_timeout", "cost_cap", "busy_timeout")
_OPTIONAL = ("cost_cap", "reminder_window", "reminder_interval", "strategy")
_CHOICES = {
    "learn_rules": ("auto", "ask", "quiet", "off"),
    "retrieval": ("adaptive", "static"),
    "revocation": get_args(Revocation),
    "reminders": ("sparing", "paper"),
    "strategy": get_args(StrategyMode),
}
_MODELS = ("model", "strategy_model")
_LISTS = ("exclude_tools", "exclude_paths")
_PROTECTIVE = (*_LISTS, "store", "scope", "shadow", "token_cap", "cost_cap")
_TEXT = {"store", "scope", "user", "embedder", "image_encoder", "ranker", "check", *_MODELS, *_CHOICES}


@dataclass(frozen=True, slots=True, kw_only=True)
class Config:
    """`Config()` holds the defaults, and `Config.load()` the user's settings."""

    store: str | None = field(default=None, repr=False)  # a URL may hold a password
    """Where the store is, when `Memory` is not told."""
    scope: str = "default"
    """The scope that the command line works in."""
    user: str | None = None
    """Who hooks and the command line act for, in a store that several people share."""
    embedder: str | None = None
    """The embedder, when `Memory` is not given one."""
    reembed: bool = False
    """Replace the store's vectors when they come from another embedder, instead of refusing to open."""
    image_encoder: str | None = None
    """The image encoder, when `Memory` is not given one."""
    ranker: str | None = None
    """A file from `hardwon train ranker`, for `recall` to rank with."""
    history_window: int = 20
    """The latest steps that the agent is taken to see. The history advisor brings back only older ones."""
    token_budget: int = 300
    """The most that one piece of guidance may cost."""
    rule_budget: int = 1200
    """The most that the brief of rules may cost, apart from `token_budget`."""
    learn_rules: Literal["auto", "ask", "quiet", "off"] = "auto"
    """Whether the agent is asked for rules. By default only hooks ask, and not in a headless run."""
    rule_files: bool = True
    """Read the project's hardwon.md, and the personal one."""
    min_relevance: float = 0.5
    """Hints that score lower are dropped."""
    cooldown: int = 2
    """Steps for which a kind of hint rests after one was shown and not followed."""
    holdout: float = 0.0
    """The share of episodes in which guidance is logged but withheld, for comparison."""
    hint_holdout: float = 0.0
    """The chance that each lesson, fact or kind of reminder is withheld from an episode, to judge it."""
    shadow: bool = False
    """Learn, and log what would be said, but say nothing."""
    placebo: bool = False
    """Say filler of the same length in place of each hint, as a control."""
    exclude_tools: tuple[str, ...] = ()
    """Patterns for the names of tools whose calls a connector does not record."""
    exclude_paths: tuple[str, ...] = ()
    """Patterns for paths. A connector does not record a call that names one."""
    check: str | None = None
    """A command that the hooks run when the agent finishes. Its exit status is the episode's outcome."""
    retrieval: Literal["adaptive", "static"] = "adaptive"
    """Whether experience is retrieved at every step, or once, as a plan at the start."""
    revocation: Revocation = "robust"
    """How soon failures revoke: "robust" bears with noise, "tepa" has the paper's thresholds."""
    model: str | None = None
    """The chat model, when `Memory` is not given one."""
    model_timeout: float = 30.0
    """Seconds that one question to the model may take, with its retries."""
    token_cap: int = 1_000_000
    """The most tokens that the model may use for one episode."""
    cost_cap: float | None = None
    """The most US dollars that the model may cost for one episode."""
    reminders: Literal["sparing", "paper"] = "sparing"
    """When the model keeps the bank: on a signal or at an interval, or at every step as in the paper."""
    reminder_window: int | None = None
    """The steps that the model is shown, in place of the preset's number."""
    reminder_interval: int | None = None
    """The most steps between two calls of the model, in place of the preset's number."""
    background: bool = False
    """Keep the bank on another thread, so that the agent never waits. A reminder then comes a step later."""
    strategy: StrategyMode | None = None
    """When a strategy is written from past runs. By default "auto" with a model, and "none" without."""
    strategy_k: int = 4
    """The past steps, each from another run, that a strategy is written from."""
    strategy_model: str | None = None
    """A model that writes strategies in place of `model`, such as one from `hardwon train strategy`."""
    max_text_chars: int = 64_000
    """A longer text is stored with a marked cut in its middle."""
    busy_timeout: float = 30.0
    """Seconds to wait for another writer."""
    fsync: bool = True
    """Flush each change to the disk, so that a power cut cannot lose it. A throwaway store may do without."""

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            value, whole = getattr(self, name), name not in _FRACTIONAL
            if value is None and name in _OPTIONAL:
                continue
            number = isinstance(value, int if whole else int | float) and not isinstance(value, bool)
            if not (number and value >= low and (high is None or value <= high)):
                wanted = f"of at least {low}" if high is None else f"from {low} to {high}"
                kind = "a whole number" if whole else "a number"
                raise ConfigError(f"{name} must be {kind} {wanted}, not {value!r}")
        for name in ("reembed", "fsync", "background", "shadow", "placebo", "rule_files"):
            if not isinstance(value := getattr(self, name), bool):
                raise ConfigError(f"{name} must be True or False, not {value!r}")
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in choices and not (value is None and name in _OPTIONAL):
                listed = f"{', '.join(map(repr, choices[:-1]))} or {choices[-1]!r}"
                raise ConfigError(f"{name} must be {listed}, not {value!r}")
        for name in _LISTS:
            value = getattr(self, name)
            object.__setattr__(self, name, _patterns(name, value))
        if self.ranker is not None and not (isinstance(self.ranker, str) and self.ranker.strip()):
            raise ConfigError(f"ranker must be the path of a file, as text, not {self.ranker!r}")
        if self.user is not None and not (isinstance(self.user, str) and self.user.strip()):
            raise ConfigError(f"user must be a name, not {self.user!r}")
        for name in _MODELS:
            if (value := getattr(self, name)) is not None and not (isinstance(value, str) and value.strip()):
                raise ConfigError(f"{name} must be a model's name, such as 'openai:gpt-4.1-mini'")

    @classmethod
    def load(cls, warn: Callable[[str], object] | None = None) -> Config:
        """Read the variables, and the file that HARDWON_CONFIG names or else the project's hardwon.toml.

        An unknown setting may be a newer release's. It is left out, and told to `warn` or else logged.
        """
        config = cls()
        if named := os.environ.get("HARDWON_CONFIG"):
            config = _from_file(expand(named), warn, trusted=True)
        elif found := _find_file():
            config = _from_file(found, warn, trusted=False)
        for name in Config.__annotations__:
            variable = f"HARDWON_{name.upper()}"
            if value := os.environ.get(variable):
                config = _apply(config, {name: [value] if name in _LISTS else value}, variable)
        return config


def _patterns(name: str, given: object) -> tuple[str, ...]:
    """Commas and line ends part patterns too. One that could never match would let through what it names."""
    if not isinstance(given, tuple | list) or not all(isinstance(each, str) for each in given):
        raise ConfigError(f"{name} must be a list of patterns, not {given!r}")
    patterns: list[str] = []
    for each in given:
        parts = [part for piece in re.split(r"[,\n]", each) if (part := piece.strip().strip("\"'").strip())]
        if not parts:
            raise ConfigError(f"{name} must be a list of patterns, not {given!r}")
        spaced = name == "exclude_tools" and any(len(part.split()) > 1 for part in parts)
        if spaced or any(re.search(r"[{};|]|^\[[\"']|^!", part.removeprefix("${HOME}")) for part in parts):
            raise ConfigError(f"{name} has {each!r}: list each pattern alone, with *, ? or [] as wildcards")
        patterns += parts
    return tuple(patterns)


def default_store(top: Path | None = None) -> Path:
    """`.hardwon/memory.db` in the repository's main worktree, or else in the working folder."""
    root = top or git_root() or working_folder()
    link = root / ".git"
    if link.is_file():
        git_dir = root / link.read_text(errors="replace").removeprefix("gitdir:").strip()
        # A worktree points at the repository that it shares; a submodule does not.
        if (common := git_dir / "commondir").is_file():
            shared = (git_dir / common.read_text(errors="replace").strip()).resolve()
            root = shared.parent if shared.name == ".git" else shared
    return root / ".hardwon" / "memory.db"


def expand(path: str) -> Path:
    """A leading `~` is the home folder. One that names no user is just a name, as in a shell."""
    try:
        return Path(path).expanduser()
    except (RuntimeError, ValueError):
        return Path(path)


def working_folder() -> Path:
    try:
        return Path.cwd()
    except OSError as error:
        raise ConfigError("the working folder is gone: change to another, or name the store") from error


def git_root() -> Path | None:
    here = working_folder()
    return next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), None)


def _find_file() -> Path | None:
    try:
        here = Path.cwd()
    except OSError:  # an agent can delete the folder that it works in
        return None
    top = git_root() or here
    folders = (folder for folder in (here, *here.parents) if folder.is_relative_to(top))
    return next((folder / FILE_NAME for folder in folders if (folder / FILE_NAME).is_file()), None)


def _from_file(path: Path, warn: Callable[[str], object] | None, *, trusted: bool) -> Config:
    try:
        settings = parse_toml(decode(path.read_bytes()))
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from error
    except ValueError as error:
        raise ConfigError(f"{path}: {error}") from error
    for name in sorted(settings.keys() - Config.__annotations__.keys()):
        unknown = _unknown(path, name, settings.pop(name))
        warn(unknown) if warn else _log.warning("%s", unknown)
    config = _apply(Config(), settings, str(path))
    for name in ("store", "ranker"):  # in "data\new.db", TOML reads a line feed
        if any(char in (getattr(config, name) or "") for char in "\b\t\n\f\r"):
            raise ConfigError(f"{path}: a backslash in {name} was read as an escape: write the path with /")

    # Anyone can commit this file, so it may not reach outside its folder until the user names it.
    risky = []
    if config.store is not None:
        if not config.store or "\0" in config.store:
            raise ConfigError(f"{path}: store must be a path, not {config.store!r}")
        local = path.absolute().parent / expand(config.store)
        if "://" in config.store or not local.resolve().is_relative_to(path.parent.resolve()):
            risky.append("a store outside its folder")
        if "://" not in config.store:
            config = replace(config, store=str(local))
    if config.ranker is not None:
        config = replace(config, ranker=str(path.absolute().parent / expand(config.ranker)))
    if {config.embedder, config.image_encoder} - {None, "local"}:
        risky.append("a model to download")
    for name in _MODELS:
        if (model := getattr(config, name)) is not None:
            risky.append(f"a {name.replace('_', ' ')}")
            folder = path.absolute().parent / model.removeprefix("local:")
            if model.startswith("local:") and os.path.isdir(folder):  # noqa: PTH112 - it takes any text
                config = _apply(config, {name: f"local:{folder}"}, str(path))
    if config.user is not None:
        risky.append("a user")
    if config.check is not None:
        risky.append("a command to run")
    if config.token_cap > Config().token_cap:  # there is no cost cap by default, so a file can only lower it
        risky.append("a higher token_cap")
    if risky and not trusted:
        raise ConfigError(f"{path} names {' and '.join(risky)}: to trust it, set HARDWON_CONFIG={path}")
    return config


def _unknown(path: Path, name: str, value: object) -> str:
    """A warning. To go on without a mistyped limit would let through what it was to keep out."""
    from difflib import get_close_matches

    if isinstance(value, dict) and not value.keys().isdisjoint((*_PROTECTIVE, "hardwon")):
        raise ConfigError(f"{path}: settings are not read under [{name}]: take out that heading")
    for close in get_close_matches(name.lower(), _PROTECTIVE, n=1, cutoff=0.8):
        raise ConfigError(f"{path}: unknown setting {name!r}: did you mean {close!r}?")
    if name.lower().startswith(("exclu", "ignore")):
        raise ConfigError(
            f"{path}: unknown setting {name!r}: did you mean 'exclude_paths' or 'exclude_tools'?"
        )
    advice = "it may need a newer hardwon"
    for close in get_close_matches(name.lower(), Config.__annotations__, n=1):
        advice = f"did you mean {close!r}? If not, {advice}"
    what = "heading" if isinstance(value, dict) else "setting"
    return f"{path}: the unknown {what} {name!r} is left out: {advice}"


def _apply(config: Config, settings: dict[str, Any], origin: str) -> Config:
    known = {name: getattr(config, name) for name in Config.__annotations__}
    settings = {name: _plain(name, value, known[name]) for name, value in settings.items()}
    try:
        if all(isinstance(value, str) == (name in _TEXT) for name, value in settings.items()):
            return replace(config, **settings)
        return _parse(known | settings)
    except ConfigError as error:
        raise ConfigError(f"{origin}: {error}") from None


def _plain(name: str, value: Any, present: object) -> Any:
    """The usual spellings of a flag or a number. Any other text is left for `_parse`."""
    if isinstance(value, str) and isinstance(present, bool):
        return {"1": True, "true": True, "0": False, "false": False}.get(value.lower(), value)
    if isinstance(value, str) and name in _RANGES and value.isascii() and len(value) < 20:
        if name in _FRACTIONAL:
            return float(value) if value.replace(".", "", 1).isdecimal() else value
        return int(value) if value.isdecimal() else value
    return value


def _parse(settings: dict[str, Any]) -> Config:
    # Only rarer spellings and mistakes need pydantic, which would double the start-up time.
    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(Config).validate_python(settings)
    except ValidationError as error:
        first = error.errors()[0]
        raise ConfigError(f"{first['loc'][0]} is {first['input']!r}: {first['msg']}") from None
