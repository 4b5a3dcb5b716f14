PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal
BENCH ?= steps workspace workspace_runs rollouts undo_speed hook_speed startup guard_speed big_table concurrency big_report bfcl_speed exam_speed

# The tests start many processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow lint bench docs site pages study study-model

demo: $(VENV)/.base
	$(BIN)/revgate demo $(ARGS)

test: $(VENV)/.dev
	$(PYTEST) -m "not slow and not live" $(ARGS)

test-slow: $(VENV)/.dev
	$(PYTEST) -m "slow or live" $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/.base
	for name in $(BENCH); do $(BIN)/python -m bench.$$name || exit 1; done

docs: pages site

site: $(VENV)/.dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

pages: $(VENV)/.base
	$(BIN)/python -m pages.env_pages
	$(BIN)/python -m pages.relay_figure
	$(BIN)/python -m pages.workspace_page

study: $(VENV)/.dev
	$(BIN)/python -m study.run $(ARGS)

study-model: $(VENV)/.base
	$(BIN)/python -m study.local_model $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

# torch comes first, so that a CPU build which pip has been pointed at is the one that is used.
$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet torch==2.13.0 || echo "No torch 2.13.0 here: pip will choose."
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ $(VENV)/.base
