"""Memory for coding agents, through the hooks that they run. A process starts for each event."""
