# Every target sets up what it needs. Choose another torch with, for example: make lab TORCH=torch
PYTHON ?= python3
VENV ?= .venv
FRAMEWORKS ?= .versions/frameworks
COLAB ?= .versions/colab
LAB_DIR ?= my-lessons
TORCH_VERSION := 2.14.1
VISION_VERSION := 0.29.1
TORCH_INDEX := https://download.pytorch.org/whl/cpu
TORCH ?=
LESSONS ?= $(wildcard notebooks/*.ipynb)

ifeq ($(OS),Windows_NT)
PY := $(VENV)/Scripts/python
else
PY := $(VENV)/bin/python
endif
# Tests of one group, such as a notebook's cells, stay together and in order.
PYTEST := -m pytest -n 2 --dist loadgroup
SOLVER = $(shell command -v micromamba || command -v mamba || command -v conda)
PIP := $(PY) -m pip install --disable-pip-version-check --quiet
# pip's arguments for the torchvision that suits the installed torch.
VISION = $$($(PY) -c 'from loaderlab.course.packages import pip_arguments as a; print(*a("torchvision"))')

.PHONY: help lab progress setup torch test test-all lint refresh site wheels bench

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-9s %s\n", $$1, $$2 }' Makefile

lab: setup ## Copy the lessons to my-lessons/ and open JupyterLab, with any OPTIONS
	$(PY) -m loaderlab start "$(LAB_DIR)" $(OPTIONS)

progress: setup ## Count your passed, wrong and untried exercises
	@$(PY) -m loaderlab progress "$(LAB_DIR)"

setup: $(VENV)/installed $(if $(TORCH),torch) ## Only install, into .venv

test: setup ## Run the unit tests, re-execute every lesson, and prove every solution
	@$(PY) -m compileall -q src tests/support  # for hundreds of processes, which may not cache it
	$(PY) $(PYTEST) --nbval --answers -m "not (deep or launches or install)" notebooks tests src

test-all: test $(FRAMEWORKS)/installed $(COLAB)/installed ## Also the slow tests, and the deep runs of LESSONS (default: all)
	$(PY) $(PYTEST) -rs -m "deep or launches or install" --deep-lessons="$(LESSONS)" --colab="$(COLAB)"
	$(PY) $(PYTEST) --nbval --answers --other-systems $(LESSONS)
	$(FRAMEWORKS)/bin/python $(PYTEST) tests/frameworks
	$(PY) tests/support/deep_runs.py passed $(LESSONS)

lint: setup ## Run ruff on all code, and mypy on the source
	$(PY) -m ruff check .
	$(PY) -m ruff format --check .
	$(PY) -m mypy

refresh: setup ## Execute LESSONS (default: all), and store their outputs
	$(PY) -m loaderlab.course.authoring $(LESSONS)

site: setup ## Build the lessons and the manual as a site, in site/, for any ADDRESS
	$(PY) docs/site/build.py site --address="$(ADDRESS)" --github="$(GITHUB)"

wheels: setup ## Collect all that an install without a network needs, in wheels/
	$(PY) -m pip wheel --disable-pip-version-check --quiet --wheel-dir wheels . $(VISION)

bench: setup ## Measure speed against the targets
	@for benchmark in benchmarks/bench_*.py; do $(PY) $$benchmark || missed=1; done; exit $${missed:-0}

$(VENV)/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
	"loaderlab needs Python 3.11 or later. Name one: make lab PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

# torch goes in first. As a mere dependency it brings several GB of CUDA on Linux.
$(VENV)/installed: pyproject.toml $(VENV)/pyvenv.cfg
	@$(PY) -m pip show --quiet torch 2>/dev/null || $(MAKE) --no-print-directory torch
	@echo "Installing JupyterLab and the course. This takes a few minutes, once."
	$(PIP) --editable ".[dev]"
	@$(PY) -m pip show --quiet torchvision 2>/dev/null || $(PIP) $(VISION)
	@touch $@

# Each torchvision works with one build of torch, so the two are installed together.
torch: $(VENV)/pyvenv.cfg
ifneq ($(TORCH),)
	$(PIP) --upgrade $(TORCH) torchvision
else ifeq ($(shell uname -s),Darwin)
	$(PIP) torch==$(TORCH_VERSION) torchvision==$(VISION_VERSION)
else
	@echo "Installing the CPU builds of torch $(TORCH_VERSION) and torchvision $(VISION_VERSION)."
	@$(PIP) torch==$(TORCH_VERSION)+cpu torchvision==$(VISION_VERSION)+cpu \
	--index-url $(TORCH_INDEX) --retries 2 2>/dev/null \
	|| { echo "PyTorch's index did not supply them. Installing the default builds (5 GB on Linux)."; \
	$(PIP) torch==$(TORCH_VERSION) torchvision==$(VISION_VERSION); }
endif

# Real libraries, in an environment that lies over .venv: it sees all of that, and changes nothing.
$(FRAMEWORKS)/installed: tests/frameworks/requirements.txt $(VENV)/installed
	$(PY) -m venv $(FRAMEWORKS)
	$(PY) -c 'import site; print(*site.getsitepackages(), sep="\n")' \
	> "$$($(FRAMEWORKS)/bin/python -c 'import site; print(site.getsitepackages()[0])')/course.pth"
	$(FRAMEWORKS)/bin/python -m pip install --disable-pip-version-check --quiet -r $<
	@touch $@

# What Colab has. Its torch is 2.11.0 with torchvision 0.26.0: these are the nearest CPU builds.
$(COLAB)/installed: tests/standalone/colab.txt
	@test -n "$(SOLVER)" || { echo "The tests for Colab need micromamba, mamba or conda."; exit 2; }
	rm -rf "$(COLAB)"
	"$(SOLVER)" create -y -q -p "$(abspath $(COLAB))" --override-channels -c conda-forge pip \
	python=3.13.15 "pytorch=2.10.0=cpu*" "torchvision=0.25.0=cpu*" $$(grep ^numpy== $<)
	$(COLAB)/bin/python -m pip install --disable-pip-version-check --quiet --no-deps -r $<
	@touch $@
