PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test docs bench

run: .venv/.app
	$(BIN)/sasp app $(DATASET)

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder --durations 15

docs: .venv/.dev
	$(BIN)/python -m docs.reference.build

bench: .venv/.dev
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.app: pyproject.toml requirements.txt requirements-train.txt | $(BIN)/python
	$(BIN)/python -m pip install -e ".[train]"
	touch $@

.venv/.dev: pyproject.toml $(wildcard requirements*.txt) | $(BIN)/python
	$(BIN)/python -m pip install -e ".[dev]"
	touch $@ .venv/.app
