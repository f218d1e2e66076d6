PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench

demo: ## The main job, in a throwaway environment and home
	@$(PYTHON) examples/demo.py

test: $(VENV)/.installed ## The tests
	$(BIN)/python -m pytest -n auto $(ARGS)

lint: $(VENV)/.installed ## Style, types and layering
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: ## Every benchmark, beside its peers, in an environment of its own
	$(PYTHON) benchmarks/run.py $(ARGS)

$(VENV)/.installed: pyproject.toml
	test -x $(BIN)/uv || ($(PYTHON) -m venv $(VENV) && $(BIN)/python -m pip install --quiet uv)
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -e '.[all]' --group dev
	touch $@
