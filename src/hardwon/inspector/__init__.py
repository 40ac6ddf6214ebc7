"""The inspector: web pages on what an agent remembers, why memory spoke, and how to correct it."""

from hardwon.inspector.app import mount
from hardwon.inspector.visit import ROOT

__all__ = ["ROOT", "mount"]
