PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs bench

demo: ## The main job, in a throwaway environment and home
	@$(PYTHON) examples/demo.py

test: ## The tests
	$(PYTHON) tests/run.py $(ARGS)

lint: ## Style, types and layering
	@$(PYTHON) tests/run.py --set-up
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --follow-imports silent --exclude 'worker/fork|sandbox/(confine|filters|kernel|refusals|scratch|gateway|supervisor)'
	$(BIN)/lint-imports

docs: ## The manual as a site, in build/site. A broken link or reference fails it
	@$(PYTHON) tests/run.py --set-up
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

bench: ## Every benchmark, beside its peers, in an environment of its own
	$(PYTHON) benchmarks/run.py $(ARGS)
