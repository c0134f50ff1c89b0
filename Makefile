# Every target sets up what it needs, in .venv and build. It takes Python 3.11 and a C++20 compiler.
PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)
BIN := .venv/bin
SOURCES = $(shell find cpp python tests -name '*.[ch]pp')

.PHONY: demo test lint format sanitize bench build clean
.SECONDARY:

demo: build
	$(BIN)/python examples/demo.py

test: build .venv/has-test
	$(BIN)/cmake --build build/main --target sapwood_tests
	build/main/tests/cpp/sapwood_tests
	$(BIN)/pytest

lint: .venv/has-lint .venv/has-test build
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(SOURCES)
	$(call cmake_build,lint,-DSAPWOOD_WERROR=ON -DSAPWOOD_PYTHON=ON \
	  -DPython_EXECUTABLE=$(CURDIR)/$(BIN)/python -Dpybind11_DIR=$$($(BIN)/pybind11-config --cmakedir))

format: .venv/has-lint
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(SOURCES)

sanitize: .venv/has-build
	$(call cmake_build,address,'-DSAPWOOD_SANITIZE=address$(,)undefined' '-DCMAKE_CXX_FLAGS=-O1 -g1')
	build/address/tests/cpp/sapwood_tests
	$(call cmake_build,thread,-DSAPWOOD_SANITIZE=thread '-DCMAKE_CXX_FLAGS=-O1 -g1')
	build/thread/tests/cpp/sapwood_tests

bench: build .venv/has-bench
	$(BIN)/python benchmarks/compare.py $(ARGS)

# An editable install. Only what has changed is compiled again.
build: .venv/has-build
	$(BIN)/pip install --quiet --no-build-isolation --editable . -Cbuild-dir=build/main \
	  -Ccmake.define.SAPWOOD_TESTS=ON

clean:
	rm -rf build .venv

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --upgrade 'pip>=25.1'

# One of the dependency groups in pyproject.toml.
.venv/has-%: pyproject.toml .venv/pyvenv.cfg
	$(BIN)/pip install --quiet --group $*
	touch $@

, := ,
# Builds the core and its tests in build/$(1), with the options $(2).
define cmake_build
	$(BIN)/cmake -S . -B build/$(1) -G Ninja -DCMAKE_BUILD_TYPE=None -DSAPWOOD_TESTS=ON $(2)
	$(BIN)/cmake --build build/$(1) --target all sapwood_tests
endef
