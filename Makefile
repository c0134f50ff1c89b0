# Every target sets up what it needs, in .venv and build. It takes Python 3.11 and a C++20 compiler.
PYTHON ?= python3
NEWEST_PYTHON ?= $(PYTHON)
export PATH := $(CURDIR)/.venv/bin:$(PATH)
BIN := .venv/bin
SOURCES = $(shell find benchmarks cpp cuda examples/c examples/service python tests \
  -name '*.[ch]pp' -o -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh')

# A development build compiles the CUDA backend, if nvcc is found, for this target only.
CUDA_ARCH ?= 90-real

# The compiler that wheels are built with.
NVCC_12 := $(CURDIR)/build/cuda12/bin/nvcc

.PHONY: demo test test-newest lint format docs release-check sanitize packages fuzz bench gpu-check
.PHONY: gpu-peer build compile clean cuda12 wheels
.SECONDARY:

demo: build
	$(BIN)/python examples/demo.py

test: compile .venv/has-test
	build/main/tests/cpp/sapwood_tests
	SAPWOOD_TEST_BUILD=build/main \
	  SAPWOOD_TEST_EMULATION=build/main/tests/cpp/emulation/libsapwood_cuda_emulated.so \
	  $(BIN)/pytest --numprocesses auto --dist loadfile

test-newest:
	.ci/test-newest $(NEWEST_PYTHON)

# The compiler's part is the development build, whose warnings stay errors from then on.
lint: WERROR = ON
lint: compile .venv/has-lint .venv/has-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(SOURCES)

# The backend alone, with the wheel's compiler and for its oldest target. A spill is an error.
cuda12: .venv/has-build $(NVCC_12)
	$(BIN)/cmake -S . -B build/backend12 -G Ninja -DSAPWOOD_PYTHON=ON -DSAPWOOD_WERROR=ON \
	  -DPython_EXECUTABLE=$(CURDIR)/$(BIN)/python -Dpybind11_DIR=$$($(BIN)/pybind11-config --cmakedir) \
	  -DSAPWOOD_CUDA=ON -DCMAKE_CUDA_COMPILER=$(NVCC_12) -DCMAKE_CUDA_ARCHITECTURES=75-real
	$(BIN)/cmake --build build/backend12 --target sapwood_cuda

format: .venv/has-lint
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(SOURCES)

docs: build
	$(BIN)/python docs/build_reference.py

# What is too slow for CI.
release-check: cuda12 packages sanitize

packages: $(NVCC_12)
	.ci/packages $(PYTHON) $(NVCC_12)

wheels: .venv/has-package $(NVCC_12)
	$(BIN)/cibuildwheel --platform linux --output-dir dist

sanitize: .venv/has-build
	$(call cmake_build,address,'-DSAPWOOD_SANITIZE=address$(,)undefined' '-DCMAKE_CXX_FLAGS=-Og -g1')
	build/address/tests/cpp/sapwood_tests
	$(call cmake_build,thread,-DSAPWOOD_SANITIZE=thread '-DCMAKE_CXX_FLAGS=-Og -g1')
	build/thread/tests/cpp/sapwood_tests

FUZZ_CXX ?= clang++
FUZZ_SECONDS ?= 300
fuzz: .venv/has-build
	$(BIN)/cmake -S . -B build/fuzz -G Ninja -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_COMPILER=$(FUZZ_CXX) \
	  -DSAPWOOD_SANITIZE=address,undefined,fuzzer-no-link '-DCMAKE_CXX_FLAGS=-O1 -g1'
	$(BIN)/cmake --build build/fuzz --target fuzz_model fuzz_dataset fuzz_settings
	tests/fuzz/run build/fuzz $(FUZZ_SECONDS)

bench: build .venv/has-bench
	$(BIN)/python benchmarks/compare.py $(ARGS)

# For a machine with a GPU. It fetches nothing, and uses $(PYTHON) with the packages that it has.
# CONTRIBUTING.md describes these variables, and PARTS.
GPU_BUILD = build/gpu
REPORT = $(GPU_BUILD)/report
PACKAGE = $(GPU_BUILD)/site
TEST_PROGRAM = $(GPU_BUILD)/cmake/tests/cpp/sapwood_tests
PEER = $(GPU_BUILD)/peer
gpu-check gpu-peer: export PATH := $(subst $(CURDIR)/.venv/bin:,,$(PATH))
gpu-check: CUDA_ARCH = native
gpu-check:
	$(PYTHON) tests/cuda/gpu_check.py $(PARTS) '--report=$(REPORT)' '--build=$(GPU_BUILD)' \
	  '--package=$(PACKAGE)' '--test-program=$(TEST_PROGRAM)' '--peer=$(PEER)' \
	  '--architectures=$(CUDA_ARCH)' '--timings=$(ARGS)'

# The wheel that gpu-check races against. Any machine can fetch it for the one with the GPU.
gpu-peer:
	$(PYTHON) -m pip download --quiet --no-deps --only-binary :all: --python-version 3.12 \
	  --platform manylinux_2_28_x86_64 --dest '$(PEER)' xgboost==3.4.1

# An editable install. Only what has changed is compiled again.
build: .venv/has-build
	$(BIN)/pip install --quiet --no-build-isolation --editable . -Cbuild-dir=build/main \
	  -Ccmake.define.SAPWOOD_TESTS=ON '-Ccmake.define.CMAKE_CUDA_ARCHITECTURES=$(CUDA_ARCH)' \
	  $(if $(WERROR),-Ccmake.define.SAPWOOD_WERROR=$(WERROR))

compile: build
	$(BIN)/cmake --build build/main --target sapwood_tests sapwood_libraries

clean:
	rm -rf build .venv

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --upgrade 'pip>=25.1'

$(NVCC_12):
	.ci/install-nvcc $(CURDIR)/build/cuda12

# One of the dependency groups in pyproject.toml.
.venv/has-%: pyproject.toml .venv/pyvenv.cfg
	$(BIN)/pip install --quiet --group $*
	touch $@

, := ,
# Builds the core and its tests in build/$(1), with the options $(2).
define cmake_build
	$(BIN)/cmake -S . -B build/$(1) -G Ninja -DCMAKE_BUILD_TYPE=None -DSAPWOOD_TESTS=ON \
	  -DSAPWOOD_CUDA=OFF $(2)
	$(BIN)/cmake --build build/$(1) --target all sapwood_tests
endef
