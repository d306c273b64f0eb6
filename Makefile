# Needs only Python 3.11+ and make. Choose another Python with: make test PYTHON=python3.12
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

# Jupyter refuses to start as root, as in a container, unless it is told to.
AS_ROOT := $(if $(filter 0,$(shell id -u)),--allow-root)

.PHONY: help install demo test bench lint docs extension

help:
	@echo "make demo      open the tour in JupyterLab (options for Jupyter: ARGS=--no-browser)"
	@echo "make test      run the tests (options for pytest: ARGS='-k reading')"
	@echo "make bench     run the benchmarks and print one table (DATA=folder; ARGS=--help lists the options)"
	@echo "make lint      run ruff, mypy and import-linter"
	@echo "make docs      build the manual into site/"
	@echo "make extension rebuild the JupyterLab extension after a change to extensions/src (needs Node)"
	@echo "make install   only install into $(VENV); the others do that when it is needed"

install: $(INSTALLED)

# The mark is written last, so that an interrupted install is taken up again.
$(INSTALLED): pyproject.toml extensions/prebuilt/package.json
	@$(BIN)/python -m pip --version >/dev/null 2>&1 || { \
	    $(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
	        echo "dqlab needs Python 3.11 or later, but $(PYTHON) is $$($(PYTHON) -V 2>&1 | grep '^Python ' || echo missing)." >&2; \
	        echo "Name a newer one: make $(MAKECMDGOALS) PYTHON=python3.12" >&2; \
	        exit 1; }; \
	    $(PYTHON) -m venv $(VENV); }
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(BIN)/python -m pip install --editable ".[lab,redis,notify,dask,excel,sql]" --group dev $(PINS)
	@touch $@

# With the venv first on PATH, `!dqlab report` and `!pip` work in a notebook.
# The tour is the default URL, not a file argument, so that the link printed with no browser leads to it too.
demo: $(INSTALLED)
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python -m jupyterlab $(AS_ROOT) \
	    --LabApp.default_url=/lab/tree/notebooks/tour.ipynb $(ARGS)

# A process for each core, so the numerical libraries get no threads of their own.
test: $(INSTALLED)
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -n logical --maxprocesses 4 --dist loadfile \
	    --no-loadscope-reorder $(ARGS)

bench: $(INSTALLED)
	$(BIN)/python -m pip install --quiet --group bench
	$(BIN)/python benchmarks/run.py $(DATA) $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(INSTALLED)
	$(BIN)/mkdocs build --strict

# An install holds a copy of the build, so the next `make demo` or `make test` must install again.
extension:
	extensions/check --write
	@rm -f $(INSTALLED)
