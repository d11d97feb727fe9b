PYTHON ?= python3
BIN = .venv/bin
# The checks run two at a time, so each keeps to one thread.
PYTEST = OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2
# A machine with a GPU may have no network, so test-gpu installs nothing.
INSTALLED_PYTHON = $(if $(wildcard .venv/installed),$(BIN)/python,$(PYTHON))
NBVAL = --nbval --nbval-current-env

.PHONY: reproduce test test-all test-gpu test-vision lint first-notebook simulated-gpu proofs \
	lab notebooks html benchmarks

reproduce: .venv/installed
	$(BIN)/topklib reproduce $(ARGS)

test: .venv/installed
	$(MAKE) --no-print-directory -j2 lint first-notebook
	$(PYTEST) --dist worksteal -m "not slow"

test-all: test
	$(PYTEST) --dist worksteal -m slow
	$(BIN)/topklib reproduce --solutions --out results/test --overwrite
	$(PYTEST) --dist loadscope $(NBVAL) notebooks
	$(MAKE) --no-print-directory -j2 proofs simulated-gpu

test-gpu:
	$(INSTALLED_PYTHON) -m pytest -q --device auto tests/test_devices.py
	$(INSTALLED_PYTHON) -m benchmarks accuracy losses
	OMP_NUM_THREADS=1 $(INSTALLED_PYTHON) -m pytest -q -n 4 --device auto tests/test_device_notebooks.py

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy

first-notebook: .venv/installed
	$(BIN)/topklib reproduce --only start --solutions --out results/test --overwrite
	OMP_NUM_THREADS=1 $(BIN)/pytest -q $(NBVAL) notebooks/1_start.ipynb

simulated-gpu: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -q --device sim tests/test_devices.py tests/test_device_notebooks.py

test-vision: .venv-vision/installed
	TOPKLIB_REQUIRE=vision .venv-vision/bin/pytest -q --device sim tests/test_images.py

proofs: .venv/installed
	$(BIN)/python -m proofs.check

lab: .venv/installed
	$(BIN)/topklib lab notebooks $(ARGS)

notebooks: .venv/installed
	$(BIN)/topklib refresh notebooks $(ARGS)

html: .venv/installed
	$(BIN)/topklib export --out site $(ARGS)

benchmarks: .venv/installed
	$(BIN)/python -m benchmarks $(ARGS)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e ".[dev]"
	touch $@

# torchvision needs its own release of torch, so it gets its own environment.
.venv-vision/installed: pyproject.toml
	$(PYTHON) -m venv .venv-vision
	.venv-vision/bin/pip install -q torch==2.14.1 torchvision==0.29.1 pytest -e ".[vision]"
	touch $@
