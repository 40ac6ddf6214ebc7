"""What the core asks of a memory. Every default does nothing, so a memory writes only what it needs.

A hook imports each memory's life-cycle module, so its methods import what they alone need. Those that are
given a transaction run inside the change that they follow, and call no model.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, runtime_checkable

from hardwon.classes import NamedTuple

if TYPE_CHECKING:
    from hardwon.config import Config
    from hardwon.memories.erasing import Erasing, Kept
    from hardwon.memories.fields import Record
    from hardwon.memories.flaws import Check
    from hardwon.memories.importing import Importing
    from hardwon.models.meter import Meter
    from hardwon.records import FactSource, Hint, Hit, Situation, Source, Step
    from hardwon.search.vectors import Vectors
    from hardwon.store import Store, Transaction
    from hardwon.store.assignments import Subject
    from hardwon.store.episodes import StoredEpisode
    from hardwon.store.ledger import Decision
    from hardwon.text.redact import KnownSecrets


@runtime_checkable
class Advisor(Protocol):
    """The one extension point. Pass instances to `Memory(advisors=...)`."""

    @property
    def name(self) -> str:
        """How the ledger and error messages refer to it."""

    def propose(self, situation: Situation) -> Iterable[Hint]:
        """Whatever may be worth saying now, with its sources. Mostly that is nothing.

        What a generator has yielded is kept if it then fails or runs late, so yield the cheap hints first.
        """


class Context(NamedTuple):
    """All that a memory is given."""

    store: Store
    config: Config
    model: Meter | None = None
    strategy_model: Meter | None = None
    vectors: Vectors | None = None


class Arrival(NamedTuple):
    """How a change reaches an episode. An export brings what was learned in records of its own."""

    way: Literal["live", "log", "export"]
    scopes: tuple[str, ...]  # the episode's own, then those that may be read
    tracked: bool | None = None  # whether git tracks the log, which may then be someone else's
    version: int | None = None  # of the export


class Replaced(NamedTuple):
    """A value that is no longer true."""

    key: str
    value: str
    at: datetime
    present: str | None  # what took its place
    source: FactSource | None  # of that


class Lifecycle(Protocol):
    """Subclass it, and add a line to `MEMORIES`. The static methods are asked where there is only a store."""

    name: ClassVar[str]  # as in `MEMORIES`, and in the `ItemSource`s that cite it
    item: ClassVar[str | None] = None  # the argument of `Memory.erase` that names one of its items
    schema: ClassVar[Sequence[str]] = ()  # numbered steps, as in store/migrations.py: a released one stays
    version: ClassVar[int] = 0  # of its derived data: raise it, and `derive` runs on opening
    in_trials: ClassVar[bool] = True  # whether a hold-out may withhold its hints
    context: Context

    def __init__(self, context: Context) -> None:
        self.context = context

    # Learning

    def learn_task(self, tx: Transaction, episode: StoredEpisode, arrival: Arrival) -> None:
        """An episode has begun."""
        return

    def learn_steps(
        self, tx: Transaction, episode: StoredEpisode, steps: Sequence[Step], arrival: Arrival
    ) -> None:
        """These steps were added, or one was completed. `episode` is as it was before."""
        return

    def learn_outcome(self, tx: Transaction, episode: StoredEpisode, arrival: Arrival, first: bool) -> None:
        """An episode has finished or, unless `first`, its outcome was given again."""
        return

    def reflect(self, episode: StoredEpisode, scopes: Sequence[str]) -> None:
        """A live episode has finished. No transaction is open, so it may call a model, and fail."""
        return

    # Speaking

    def advisor(self) -> Advisor:
        """Made once, when advice is first needed, and again after an erasure. It may have a `close`."""
        return self

    def propose(self, situation: Situation) -> Iterable[Hint]:
        return ()

    def propose_once(self, situation: Situation) -> Iterable[Hint]:
        """For a hook, which is spared the advisor's imports if a look shows that they are not needed."""
        return self.advisor().propose(situation)

    def wakes_on(self, tx: Transaction, situation: Situation) -> Iterable[str] | None:
        """After advice: the words, in lower case, for which it must be asked about a later call that worked.

        None stands for every call. A change that running agents should hear of calls `tx.lulls.end`.
        """
        return ()

    def own_budget(self) -> int | None:
        """Tokens for its hints alone, which then neither share the common budget nor cool down."""
        return None

    @staticmethod
    def forbids(tx: Transaction, hints: Sequence[Hint], situation: Situation) -> Iterable[Hint]:
        """Those of all advisors' hints that go against the user's wishes."""
        return ()

    def decided(self, tx: Transaction, episode: StoredEpisode, decision: Decision) -> None:
        """The gate has ruled. The entries are those of all advisors."""
        return

    def search(self, tx: Transaction, scopes: Sequence[str], query: str, k: int) -> list[Hit]:
        """Its best hits, which come before those among the steps."""
        return []

    # Staying true. Only its own sources and subjects come to these.

    @staticmethod
    def holds(tx: Transaction, source: Any, scopes: Sequence[str]) -> bool:
        """Whether a source is still as it was cited."""
        return True

    @staticmethod
    def stated_at(tx: Transaction, source: Any, scopes: Sequence[str]) -> datetime | None:
        """For the age of a hint."""
        return None

    @classmethod
    def standing(
        cls, tx: Transaction, sources: Sequence[Any], scopes: Sequence[str]
    ) -> Mapping[Any, datetime | None]:
        """Those that hold, each with `stated_at`. A memory that is cited often answers for all at once."""
        return {each: cls.stated_at(tx, each, scopes) for each in sources if cls.holds(tx, each, scopes)}

    @staticmethod
    def replaced(
        tx: Transaction, scopes: Sequence[str], values: Callable[[], Iterable[str]]
    ) -> list[Replaced]:
        """Those of some values that it knows to be no longer true. `values` is slow, so look first."""
        return []

    @staticmethod
    def outdates(tx: Transaction, hints: Sequence[Hint], situation: Situation, since: datetime) -> bool:
        """Whether an answer given at that time must be made again, though its sources hold."""
        return False

    @staticmethod
    def describe(tx: Transaction, subject: Subject) -> tuple[str, str] | None:
        """The text and state of an item that is on trial. None if it is gone."""
        return None

    @staticmethod
    def on_trial_since(tx: Transaction, subject: Subject) -> datetime | None:
        """When an item was given a clean record."""
        return None

    @staticmethod
    def helped(tx: Transaction, hint: str) -> bool | None:
        """What came of following the hint with this id, if that is known."""
        return None

    def retire(self, tx: Transaction, subject: Subject, reason: str, at: datetime) -> None:
        """The hold-out has shown that an item harms."""
        return

    def credit(self, tx: Transaction, scope: str, hint: str, sources: Sequence[Source], ok: bool) -> None:
        """A user says whether the hint with this id helped."""
        return

    # Erasing. Each says whether there was anything. Rows that cascade from `episodes` need no help.

    def erase_episodes(self, erasing: Erasing, ids: Sequence[str]) -> bool:
        """They are about to be deleted, unless they have been pruned already."""
        return False

    def erase_user(self, erasing: Erasing, user: str) -> bool:
        """What is theirs beside their episodes, which come to `erase_episodes` next."""
        return False

    def erase_item(self, erasing: Erasing, id: str) -> bool:
        return False

    def erase_scope(self, erasing: Erasing) -> bool:
        return False

    def drop_caches(self) -> None:
        """Let go of every copy of stored text."""
        return

    # Pruning. Each pruning, and each file's import, has instances of its own.

    def keeps(self, tx: Transaction, episode: StoredEpisode, idle_since: datetime | None) -> Kept | None:
        """Why an old episode must stay. What has not been used since `idle_since` is no reason."""
        return None

    def prune(self, tx: Transaction, episode: StoredEpisode, *, steps: bool, dry_run: bool) -> int:
        """An episode is about to lose its ledger, and perhaps its `steps`. Returns how many items go too."""
        return 0

    def size(self, tx: Transaction) -> int:
        """A rough count of the bytes that it holds apart from episodes."""
        return 0

    # Export and import

    @staticmethod
    def record_types() -> Sequence[type[Record]]:
        """Each has a `type` with a default that names it, and a `scope`."""
        return ()

    def scopes(self, tx: Transaction) -> Iterable[str]:
        """Those in which it holds something that needs no episode."""
        return ()

    def export(self, tx: Transaction, scope: str) -> Iterable[Record]:
        """In an order that depends on the content alone."""
        return ()

    def merge(self, tx: Transaction, record: Any, importing: Importing) -> None:
        """Add what the store lacks of one of its records, after all episodes. Twice changes nothing more."""
        return

    # Upkeep

    def derived_from(self, tx: Transaction) -> Sequence[tuple[Any, ...]]:
        """The pieces of work in deriving everything again: tuples of numbers and text, done in order."""
        return ()

    def derive(self, tx: Transaction, piece: tuple[Any, ...]) -> None:
        """Do one, keeping what people decided. It may be done twice, and what it names may be gone."""
        return

    @staticmethod
    def secrets(tx: Transaction) -> Iterable[tuple[Any, set[str]]]:
        """Its items, each with the secrets that an older release may have left in it."""
        return ()

    @staticmethod
    def mask(tx: Transaction, item: Any, known: KnownSecrets) -> None:
        return

    @staticmethod
    def masked(tx: Transaction, episode: int | None) -> None:
        """Secrets were taken out of an episode or, with None, out of the rows that quote episodes."""
        return

    def checks(self) -> Iterable[Check]:
        """For `hardwon doctor`."""
        return ()

    def counts(self, tx: Transaction, scope: str) -> Mapping[str, object]:
        """For `hardwon stats`."""
        return {}


class IfNeeded:
    """A memory's advisor, which is made only if it is needed."""

    def __init__(self, memory: Lifecycle) -> None:
        self.name, self._memory = memory.name, memory

    def propose(self, situation: Situation) -> Iterable[Hint]:
        return self._memory.propose_once(situation)
