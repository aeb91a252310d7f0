PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-oldest lint gpu-check

demo: $(VENV)/.installed
	$(BIN)/tfwpl train demo

test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest --numprocesses 2 --dist worksteal

# The Keras side and the stored formats, on the oldest versions that pyproject.toml allows.
test-oldest: $(VENV)-oldest/.installed
	$(VENV)-oldest/bin/python -m pytest --numprocesses 2 --dist worksteal \
		-k "not other_backends and not torch_compile" \
		tests/losses tests/metrics tests/callbacks tests/decisions tests/data tests/serving \
		tests/workflows/test_comparing_losses.py

gpu-check: $(VENV)/.installed-dev
	$(BIN)/python benchmarks/gpu_check.py

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@ $(VENV)/.installed

$(VENV)-oldest/.installed: pyproject.toml constraints-oldest.txt
	$(PYTHON) -m venv $(VENV)-oldest
	$(VENV)-oldest/bin/pip install --quiet --constraint constraints-oldest.txt --editable . \
		hypothesis pytest pytest-xdist
	touch $@
