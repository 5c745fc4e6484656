PYTHON ?= python3
VENV ?= .venv

.PHONY: reports test lint benchmarks setup pins

reports: setup
	$(VENV)/bin/python run_all.py

test: setup
	$(VENV)/bin/python -m pytest -n 2 --dist loadgroup

lint: setup
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

benchmarks: setup .peers/installed
	$(VENV)/bin/python benchmarks/run.py

.peers/installed: benchmarks/requirements.txt
	$(PYTHON) -m venv .peers
	.peers/bin/python -m pip install --quiet -r $<
	touch $@

setup: $(VENV)/installed

$(VENV)/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet -r requirements.txt -e .
	touch $@

# After editing the dependencies in pyproject.toml. Needs uv.
pins:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --no-header --no-annotate -o requirements.txt
