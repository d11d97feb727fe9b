PYTHON ?= python3
BIN = .venv/bin
# The checks run two at a time, so each keeps to one thread.
PYTEST = OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2

.PHONY: reproduce test test-vision proofs lab notebooks html benchmarks

reproduce: .venv/installed
	$(BIN)/topklib reproduce $(ARGS)

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(PYTEST) --dist worksteal
	$(BIN)/topklib reproduce --solutions --out results/test
	$(PYTEST) --dist loadscope --nbval-lax --nbval-current-env notebooks

test-vision: .venv-vision/installed
	TOPKLIB_REQUIRE=vision .venv-vision/bin/pytest -q tests/test_images.py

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
