# Every target sets up what it needs. Choose another torch with, for example: make lab TORCH=torch
PYTHON ?= python3
VENV ?= .venv
FRAMEWORKS ?= .versions/frameworks
LAB_DIR ?= my-lessons
TORCH_VERSION := 2.13.0
TORCH_INDEX := https://download.pytorch.org/whl/cpu
TORCH ?=
LESSONS ?= $(wildcard notebooks/*.ipynb)

ifeq ($(OS),Windows_NT)
PY := $(VENV)/Scripts/python
else
PY := $(VENV)/bin/python
endif
# Two at a time, file by file: the cells of a notebook must stay together and in order.
PYTEST := $(PY) -m pytest -n 2 --dist loadfile
PIP := $(PY) -m pip install --disable-pip-version-check --quiet

.PHONY: lab progress setup setup-frameworks torch test test-browser test-edits mutants test-released test-frameworks test-versions test-spawn test-spawn-outputs test-watch lint refresh bench site wheels test-install

lab: setup
	$(PY) -m loaderlab start "$(LAB_DIR)"

progress: setup
	@$(PY) -m loaderlab progress "$(LAB_DIR)"

setup: $(VENV)/installed $(if $(TORCH),torch)

$(VENV)/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
	"loaderlab needs Python 3.11 or later. Name one: make lab PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

# torch goes in first and alone. As a mere dependency it brings several GB of CUDA on Linux.
$(VENV)/installed: pyproject.toml $(VENV)/pyvenv.cfg
	@$(PY) -m pip show --quiet torch 2>/dev/null || $(MAKE) --no-print-directory torch
	@echo "Installing JupyterLab and the course. This takes a few minutes, once."
	$(PIP) --editable ".[dev]"
	@touch $@

torch: $(VENV)/pyvenv.cfg
ifneq ($(TORCH),)
	$(PIP) --upgrade $(TORCH)
else ifeq ($(shell uname -s),Darwin)
	$(PIP) torch==$(TORCH_VERSION)
else
	@echo "Installing the CPU build of torch $(TORCH_VERSION)."
	@$(PIP) torch==$(TORCH_VERSION)+cpu 2>/dev/null \
	|| $(PIP) torch==$(TORCH_VERSION)+cpu --index-url $(TORCH_INDEX) \
	|| { echo "No CPU build of torch $(TORCH_VERSION) could be installed for this Python."; \
	echo "Check the network, or name a build yourself: make setup TORCH=torch"; \
	echo "(on Linux that one includes CUDA and takes several GB)."; exit 1; }
endif

test: setup
	$(PYTEST) -m "not (lessons or edits or released or browser or install or launches)"
	$(PYTEST) --nbval $(LESSONS)
	$(PYTEST) --dist load -m lessons

# Every lesson in JupyterLab, in Chromium.
test-browser: setup
	$(PYTEST) -m browser -rs

# The lessons again, with the start method of macOS and Windows as the default.
test-spawn-outputs: setup
	$(PYTEST) --start-method=spawn --nbval $(LESSONS)

# The same, and then every solution and wrong answer.
test-spawn: test-spawn-outputs
	$(PYTEST) --dist load --start-method=spawn -m lessons

# loaderlab watch on whole programs: torchrun, other start methods, signals and hangs.
test-watch: setup
	$(PYTEST) --dist load -m launches

# The learner's copy of each lesson: with the edits that it invites, and with other numbers.
test-edits: setup
	$(PYTEST) --dist load -m edits

# Small wrong versions of each printed solution. None may pass its check without a recorded reason.
mutants: setup
	@printf '%s\n' $(LESSONS) | xargs -n 1 -P 2 $(PY) tests/support/mutate_solutions.py

# The lessons of each earlier release, against today's package.
test-released: setup
	$(PYTEST) --dist load -m released

# Real libraries, in an environment of their own: their torch is another one, and takes 6 GB.
test-frameworks: setup-frameworks
	$(FRAMEWORKS)/bin/python -m pytest -n 2 tests/frameworks

setup-frameworks: $(FRAMEWORKS)/installed

$(FRAMEWORKS)/installed: tests/frameworks/requirements.txt
	$(PYTHON) -m venv $(FRAMEWORKS)
	$(FRAMEWORKS)/bin/python -m pip install --disable-pip-version-check --quiet -r $<
	@touch $@

# The oldest and the newest supported versions, each in an environment under .versions/.
test-versions:
	.ci/versions oldest
	.ci/versions newest

# The wheel and the git URL, installed outside the checkout. Building them needs the network.
test-install: setup
	$(PY) -m pytest -m install

lint: setup
	$(PY) -m ruff check .
	$(PY) -m ruff format --check .
	$(PY) -m mypy

refresh: setup
	$(PY) -m loaderlab.course.authoring $(LESSONS)

site: setup
	$(PY) docs/site/build.py site

# Everything that the course needs on this platform, for installing without a network.
wheels: WHEEL = $(PY) -m pip wheel --disable-pip-version-check --quiet --wheel-dir wheels . \
	torch==$(shell $(PY) -c 'from importlib.metadata import version; print(version("torch"))')
wheels: setup
	$(WHEEL) || $(WHEEL) --extra-index-url $(TORCH_INDEX)

bench: setup
	@for benchmark in benchmarks/bench_*.py; do $(PY) $$benchmark || missed=1; done; exit $${missed:-0}
