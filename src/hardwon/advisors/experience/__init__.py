"""What worked in earlier runs: procedures, warnings and fixes, with no model. docs/experience.md explains it."""
