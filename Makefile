# Every target first brings .venv up to date. ARGS is passed on, as in: make test ARGS="-k export"

PYTHON ?= $(shell command -v python3.11 || echo python3)
BIN := .venv/bin

.PHONY: install demo test lint test-heavy bench-step bench-alfworld bench-facts
.NOTPARALLEL:

install: .venv/installed-dev

demo: .venv/installed-dev
	$(BIN)/hardwon demo $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest -m "not heavy" $(ARGS)

lint: .venv/installed-dev .venv/installed-models
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-heavy: $(addprefix .venv/installed-,dev local alfworld parquet models torch)
	$(BIN)/pytest -m heavy $(ARGS)

bench-step: .venv/installed-local
	$(BIN)/python benchmarks/step_cost.py $(ARGS)

bench-alfworld: .venv/installed-alfworld
	$(BIN)/python benchmarks/alfworld.py $(ARGS)

bench-facts: .venv/installed-local
	$(BIN)/python benchmarks/facts_cost.py
	benchmarks/facts_suites.sh

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("hardwon needs Python 3.11 or later: run make PYTHON=/path/to/python")'
	$(PYTHON) -m venv .venv

# One stamp for each extra.
.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e ".[$*]"
	@touch $@
