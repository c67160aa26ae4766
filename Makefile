# Each target sets up its own virtual environment, so only Python 3.11+, make and git are needed.
PYTHON ?= python3
BIN := .venv/bin
# Modules are compiled when they are first imported, which must then be kept.
unexport PYTHONDONTWRITEBYTECODE
PYTEST_FLAGS ?= -n auto --maxprocesses 4 --dist loadfile

.PHONY: lab demo test lint bench clean

lab: .venv/lab
	$(BIN)/irnb lab

demo: .venv/base
	$(BIN)/irnb opt tests/programs/gcd.ir
	$(BIN)/irnb compile tests/programs/gcd.ir --target x86_64 -S
	$(BIN)/irnb compile tests/programs/gcd.ir --target aarch64 -S
	for target in interp x86_64 aarch64; do \
	  printf 'gcd(48, 18) on %s: ' $$target; \
	  $(BIN)/irnb run tests/programs/gcd.ir --target $$target --entry gcd -- 48 18 || exit; \
	done

test: .venv/dev
	$(BIN)/python -m pytest $(PYTEST_FLAGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/dev
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.guided
	$(BIN)/python -m benchmarks.growth
	$(BIN)/python -m benchmarks.starting
	$(BIN)/python -m benchmarks.running
	$(BIN)/python -m benchmarks.rerunning
	$(BIN)/python -m benchmarks.model

clean:
	rm -rf .venv

$(BIN)/python:
	$(PYTHON) -m venv .venv

EXTRAS_base :=
EXTRAS_lab := [all]
EXTRAS_dev := [dev]

.venv/base .venv/lab .venv/dev: .venv/%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --disable-pip-version-check -c constraints.txt -e '.$(EXTRAS_$*)'
	touch $@
