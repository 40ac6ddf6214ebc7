"""Memory between an agent and its model provider. Only `relay` and `upstream` need the `serve` extra."""
