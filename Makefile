PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: study test bench install lint pytest docs schemas pins

study: $(INSTALLED)
	$(BIN)/wattathlon run

test: lint pytest

pytest: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakemake --lint

docs: $(INSTALLED)
	$(BIN)/python -m wattathlon.study.reference docs/config.md
	$(BIN)/mkdocs build --strict

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.targets $(PARTS)

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[workloads,dev]'
	touch $@

schemas: $(INSTALLED)
	$(BIN)/python -m wattathlon.study.schemas workflow/schemas

# Pins whatever .venv holds. Builds such as "+cpu" are dropped, so that each machine picks its own.
pins:
	$(BIN)/pip freeze --exclude-editable | sed 's/+[a-z0-9.]*$$//' > constraints.txt
