# Every target first brings .venv up to date. ARGS is passed on, as in: make test ARGS="-k export"

PYTHON ?= $(shell command -v python3.11 || echo python3)
BIN := .venv/bin

# Harbor needs a later Python and an earlier tokenizers, so it has an environment of its own.
HARBOR := .venv/harbor
HARBOR_TESTS := tests/connect/terminal_bench
HARBOR_PYTHON ?= $(shell for python in python3.12 python3.13 python3 "$$(pyenv root 2>/dev/null)"/versions/3.*/bin/python; \
	do "$$python" -c 'import sys, ensurepip; assert sys.version_info >= (3, 12)' 2>/dev/null && echo "$$python" && break; done)

# What the heavy tests need. The quick ones run with dev and serve alone.
HEAVY := dev,dev-heavy,serve,local,models,torch,vision,parquet,alfworld,miniwob,mcp,langchain,pydantic-ai,openai-agents,ray,postgres
POSTGRES := .venv/postgres
# Run again with the store in PostgreSQL, so none may look at the store's file.
POSTGRES_TESTS := tests/rules tests/test_lessons.py tests/test_live_proof.py tests/facts/test_fact_scopes.py \
	tests/connect/proxy/test_following.py tests/connect/server/test_api.py tests/upkeep/test_prune.py \
	tests/store/test_long_lived.py tests/search/test_vector_search.py \
	tests/advisors/test_growth.py tests/inspector/test_inspector_pages.py -k "not write_nothing and not scans_a_table"
AGENTS := .venv/agents
AGENT_TESTS := $(wildcard tests/connect/hooks/test_real_*.py)

PEERS := .venv/peers
PEERS_PYTHON ?= $(shell for python in $(PYTHON) /usr/bin/python3; \
	do $$python -c 'import ensurepip, sqlite3; sqlite3.Connection.enable_load_extension' 2>/dev/null && echo $$python && break; done)

.PHONY: install demo bench fuzz promises test lint test-heavy test-postgres test-harbor test-agents
.NOTPARALLEL:

# Compiled as a wheel's files would be: where Python may not write bytecode, each process would do it again.
install: .venv/installed-dev,serve
	@$(BIN)/python -m compileall -q src

demo: install
	$(BIN)/hardwon demo $(ARGS)

test: install
	$(BIN)/pytest -m "not heavy" -n auto $(ARGS)

lint: .venv/installed-dev,serve,models,mcp,langchain,openai-agents,postgres
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-heavy: install .venv/installed-$(HEAVY) $(POSTGRES)/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -m heavy -n 2 --dist loadfile $(addprefix --ignore=,$(HARBOR_TESTS) $(AGENT_TESTS)) $(ARGS)

test-postgres: .venv/installed-$(HEAVY) $(POSTGRES)/installed
	$(BIN)/pytest --postgres -m "not heavy" -n 2 $(POSTGRES_TESTS) $(ARGS)

test-harbor: $(HARBOR)/installed
	$(HARBOR)/bin/pytest $(HARBOR_TESTS) $(ARGS)

test-agents: install $(AGENTS)/installed
	CODING_AGENTS=$(abspath $(AGENTS)) $(BIN)/pytest $(AGENT_TESTS) $(ARGS)

fuzz: install
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt atheris
	$(BIN)/python tests/fuzz/run.py $(ARGS)

# Record an addition to the public surface, or a new version of a format. See tests/compatibility/record.py.
promises: .venv/installed-$(HEAVY)
	PYTHONPATH=tests $(BIN)/python -m compatibility.record $(ARGS)

# The peers have an environment of their own, and hardwon a bare one from the same Python, which must be able to
# load SQLite extensions.
bench: install .venv/installed-dev-heavy,local $(PEERS)/installed
	$(BIN)/python benchmarks/peers/run.py $(PEERS)/hardwon/bin/python $(PEERS)/bin/python $(ARGS)

$(PEERS)/installed: pyproject.toml constraints-peers.txt | $(BIN)/pip
	@test -n "$(PEERS_PYTHON)" || { echo "SqliteStore needs a Python that can load SQLite extensions, such as Debian's with python3-venv: run make PEERS_PYTHON=/path/to/python" >&2; exit 1; }
	"$(PEERS_PYTHON)" -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet --disable-pip-version-check -c constraints-peers.txt mem0ai langgraph langgraph-checkpoint-sqlite orjson
	"$(PEERS_PYTHON)" -m venv $(PEERS)/hardwon
	$(PEERS)/hardwon/bin/pip install --quiet --disable-pip-version-check -c constraints.txt -e .
	@touch $@

bench-postgresql: $(POSTGRES)/installed

# make bench-NAME runs benchmarks/NAME.py. docs/figures.md says which gives what.
bench-%: install .venv/installed-$(HEAVY)
	PATH="$(abspath $(BIN)):$$PATH" python benchmarks/$*.py $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("hardwon needs Python 3.11 or later: run make PYTHON=/path/to/python")'
	$(PYTHON) -m venv .venv

# One stamp for each list of extras.
.PRECIOUS: .venv/installed-%
.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e ".[$*]"
	@touch $@

$(POSTGRES)/installed: | $(BIN)/pip
	@command -v micromamba >/dev/null || { echo "PostgreSQL for the tests comes from conda-forge: install micromamba" >&2; exit 1; }
	micromamba create -y -q -p "$(abspath $(POSTGRES))" -c conda-forge postgresql=18 pgvector=0.8
	@touch $@

$(HARBOR)/bin/pip:
	@test -n "$(HARBOR_PYTHON)" || { echo "Harbor needs Python 3.12 or later: run make HARBOR_PYTHON=/path/to/python" >&2; exit 1; }
	"$(HARBOR_PYTHON)" -m venv $(HARBOR)

$(HARBOR)/installed: pyproject.toml constraints-harbor.txt | $(HARBOR)/bin/pip
	$(HARBOR)/bin/pip install --quiet --disable-pip-version-check -c constraints-harbor.txt -e ".[harbor,models]" pytest
	@touch $@

$(AGENTS)/installed: Makefile | $(BIN)/pip
	@command -v npm >/dev/null || { echo "The coding agents for the tests come from npm: install Node.js" >&2; exit 1; }
	npm install --silent --no-fund --no-audit --prefix $(AGENTS) \
		@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0 @github/copilot@1.0.102
	@touch $@
