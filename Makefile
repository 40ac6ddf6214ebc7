# Every target first brings .venv up to date. ARGS is passed on, as in: make test ARGS="-k export"

PYTHON ?= $(shell command -v python3.11 || echo python3)
BIN := .venv/bin

# Harbor needs a later Python and an earlier tokenizers, so it has an environment of its own.
HARBOR := .venv/harbor
HARBOR_TESTS := tests/connect/terminal_bench
HARBOR_PYTHON ?= $(shell for python in python3.12 python3.13 python3 "$$(pyenv root 2>/dev/null)"/versions/3.*/bin/python; \
	do "$$python" -c 'import sys, ensurepip; assert sys.version_info >= (3, 12)' 2>/dev/null && echo "$$python" && break; done)

.PHONY: install demo test lint test-heavy test-harbor bench-step bench-alfworld bench-facts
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
	$(BIN)/pytest -m heavy --ignore=$(HARBOR_TESTS) $(ARGS)

test-harbor: $(HARBOR)/installed
	$(HARBOR)/bin/pytest $(HARBOR_TESTS) $(ARGS)

bench-step: .venv/installed-local
	$(BIN)/python benchmarks/step_cost.py $(ARGS)

bench-alfworld: .venv/installed-alfworld
	$(BIN)/python benchmarks/alfworld_arms.py $(ARGS)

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

$(HARBOR)/bin/pip:
	@test -n "$(HARBOR_PYTHON)" || { echo "Harbor needs Python 3.12 or later: run make HARBOR_PYTHON=/path/to/python" >&2; exit 1; }
	"$(HARBOR_PYTHON)" -m venv $(HARBOR)

$(HARBOR)/installed: pyproject.toml constraints-harbor.txt | $(HARBOR)/bin/pip
	$(HARBOR)/bin/pip install --quiet --disable-pip-version-check -c constraints-harbor.txt -e ".[harbor,models]" pytest
	@touch $@
