"""Ways in for agents that people already run. Each is thin over the public API."""
