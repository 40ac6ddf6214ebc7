"""Memory between an agent and its model provider. `follower` is the heart of it, and needs no extra."""
