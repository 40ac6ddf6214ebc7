"""Facts that stay true: values under keys, which later words and failing outcomes revoke."""

from hardwon.facts.api import Facts

__all__ = ["Facts"]
