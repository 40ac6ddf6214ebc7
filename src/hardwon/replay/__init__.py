"""Run recorded traces through a memory, to see what it would have said and what that would cost."""

from hardwon.replay.files import replay
from hardwon.replay.report import Reminder, Replay, Spoken

__all__ = ["Reminder", "Replay", "Spoken", "replay"]
