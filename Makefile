# Each target sets up what it needs in .venv. Only Python 3.11+ and Rust have to be installed.
PYTHON ?= python3
# Relative, since the path of the checkout may hold a space.
BIN := .venv/bin
export VIRTUAL_ENV := $(CURDIR)/.venv
export PYO3_PYTHON := $(CURDIR)/$(BIN)/python
export PATH := $(CURDIR)/$(BIN):$(PATH)
SOURCES := $(shell find src python/bindings -name '*.rs' -o -name '*.toml') Cargo.toml Cargo.lock
# To test an installed wheel instead of the checkout, pass EXTENSION=.venv/ready.
EXTENSION := .venv/built

.PHONY: demo quick test test-rust test-python test-oldest lint lint-rust lint-python wheel bench reference

demo: $(EXTENSION)
	$(BIN)/python examples/demo.py

# The edit loop: an incremental build, and the Python tests that TESTS names.
quick: .venv/group-test
	rm -f .venv/built
	$(BIN)/maturin develop --profile quick --locked
	$(BIN)/pytest $(TESTS)

test: test-rust test-python

test-rust:
	cargo test --lib --locked

test-python: $(EXTENSION) .venv/group-test
	$(BIN)/pytest -n auto

test-oldest: wheel
	$(PYTHON) -m venv --clear target/oldest
	$(BIN)/pip --python target/oldest install --quiet --group oldest --group test dist/*.whl
	target/oldest/bin/pytest -n auto

lint: lint-rust lint-python

lint-rust: .venv/ready
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings

lint-python: $(EXTENSION) .venv/group-lint
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml steadfit._core

# Built from the sdist, and linked by zig against an old glibc so that it runs on any Linux.
wheel: .venv/group-wheel
	rm -rf dist
	$(BIN)/maturin build --release --sdist --locked --out dist $(if $(filter Linux,$(shell uname)),--zig --compatibility manylinux2014)

bench: $(EXTENSION) .venv/group-bench
	for race in benches/race_*.py; do env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python $$race || exit; done

reference: $(EXTENSION)
	$(BIN)/python docs/make_reference.py > docs/reference.md

.venv/ready:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade "pip>=25.1" "maturin>=1.14,<2"
	touch $@

.venv/group-%: pyproject.toml .venv/ready
	$(BIN)/pip install --quiet --group $*
	touch $@

# mypy reads the types of the optional dependencies, which the tests install.
.venv/group-lint: .venv/group-test

.venv/built: $(SOURCES) pyproject.toml .venv/ready
	$(BIN)/maturin develop --release --locked --extras plot
	touch $@
