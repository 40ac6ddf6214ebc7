"""`hardwon resume`."""

from hardwon.cli.pause import switch

command = switch("resume", "End a pause.")
