PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

# Public sample datasets, for the tests and benchmarks that use them.
export STAIRWISE_SAMPLES ?= $(realpath ../shared/samples)

.PHONY: demo test lint bench

demo: $(READY)
	$(BIN)/stairwise demo --out out/demo $(if $(SEED),--seed $(SEED)) $(if $(wildcard out/demo/report.html),--force)

test: $(READY)
	$(BIN)/pytest -n auto --dist worksteal

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# ROWS="sim load" runs only those rows, and ROWS=all the slow ones too.
bench: $(READY)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[pusht]'
	$(BIN)/python -m benchmarks $(ROWS)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Stairwise needs Python 3.11 or later. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[all,dev]'
	touch $@
