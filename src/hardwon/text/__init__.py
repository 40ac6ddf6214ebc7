"""Pure functions over text and actions. Each takes time in proportion to its input."""
