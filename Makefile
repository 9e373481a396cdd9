# Each target sets up what it needs, in .venv and build/.
PYTHON ?= python3
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
WERROR ?= OFF

export PATH := $(CURDIR)/.venv/bin:$(PATH)
export CMAKE_GENERATOR := Ninja
export CMAKE_BUILD_PARALLEL_LEVEL := $(JOBS)
PIP := .venv/bin/pip install --quiet
WITH_PYTHON := -DTOKENLOOM_PYTHON=ON -DPython_EXECUTABLE=$(CURDIR)/.venv/bin/python
CPP_FILES = $(shell find include cpp tests/cpp fuzz examples -name '*.cpp' -o -name '*.hpp')

.PHONY: demo test test-slow build lint format tidy sanitize sanitize-engine sanitize-bindings benchmark check-install clean

demo: build
	.venv/bin/python examples/demo.py

test: build .venv/dev-ready
	.venv/bin/pytest -q -n $(JOBS) --dist loadfile

test-slow: build .venv/dev-ready
	.venv/bin/pytest -q -m slow --timeout 3600

benchmark: build .venv/benchmark-ready
	.venv/bin/python -m benchmarks $(TOPIC)

build: .venv/ready
	$(PIP) --no-build-isolation --editable . -Cbuild-dir=build/python \
	  -Ccmake.define.TOKENLOOM_IN_PLACE=ON -Ccmake.define.TOKENLOOM_WERROR=$(WERROR)

lint: build .venv/dev-ready
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	@.venv/bin/clang-format --dry-run --Werror $(CPP_FILES)

format: .venv/dev-ready
	.venv/bin/ruff format
	@.venv/bin/clang-format -i $(CPP_FILES)

# This and `sanitize` need GoogleTest (libgtest-dev).
tidy: .venv/dev-ready
	.venv/bin/cmake -B build/tidy $(WITH_PYTHON) -DTOKENLOOM_TESTS=ON -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON >/dev/null
	@# The files as CMake joins them; the programs that it does not build here; and, alone, the files with
	@# using-declarations, since an unused one is found only in a main file.
	@{ sed -n 's/^ *"file": "\(.*\)",$$/\1/p' build/tidy/compile_commands.json | grep -v /nanobind/src/; \
	  find fuzz examples -name '*.cpp'; \
	  grep -rlE --include='*.cpp' '^using \w*(::\w+)+;' cpp tests/cpp; } | xargs -P $(JOBS) -n 1 .venv/bin/clang-tidy -p build/tidy --quiet

sanitize: sanitize-engine sanitize-bindings

sanitize-engine: .venv/ready
	$(call sanitized,address,-DTOKENLOOM_SANITIZE=address$(comma)undefined $(WITH_PYTHON))
	$(call sanitized,thread,-DTOKENLOOM_SANITIZE=thread)
	.ci/check-cpp-package build/thread -fsanitize=thread

# It links the engine's objects that are already built. `build` installs the package's dependencies.
sanitize-bindings: sanitize-engine build .venv/dev-ready
	.venv/bin/cmake --build build/address --target _core -- --quiet
	.ci/sanitize-bindings build/address

check-install: .venv/ready
	tools/check-install.sh

clean:
	rm -rf build demo-output src/tokenloom/_core.*

comma := ,

# Builds the C++ tests in build/$(1), with the CMake options $(2), and runs them.
define sanitized
.venv/bin/cmake -B build/$(1) $(2) -DTOKENLOOM_TESTS=ON -DCMAKE_BUILD_TYPE=None \
  -DCMAKE_CXX_FLAGS='-O0 -g1 -D_GLIBCXX_ASSERTIONS' >/dev/null
.venv/bin/cmake --build build/$(1) --target engine_tests -- --quiet
.venv/bin/ctest --test-dir build/$(1) --output-on-failure -j $(JOBS)
endef

.venv/ready:
	command -v $(CXX) >/dev/null || tools/system-packages.sh g++
	$(PYTHON) -c 'import ensurepip, os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")' 2>/dev/null \
	  || tools/system-packages.sh python3-venv python3-dev
	$(PYTHON) -m venv .venv
	$(PIP) 'pip>=23.1' scikit-build-core nanobind cmake ninja
	touch $@

.venv/dev-ready: .venv/ready requirements-dev.txt
	$(PIP) -r requirements-dev.txt
	@# What runs of it on a CPU needs none of its GPU dependencies.
	$(PIP) --no-deps megatron-core==0.16.1
	@# The oldest transformers that the mixin takes, with the packages that it needs older.
	$(PIP) --no-deps --upgrade --target .venv/oldest-transformers transformers==5.0.0 'huggingface_hub<2' \
	  tokenizers==0.22.2 'httpx<1' 'httpcore<2'
	@# References that run in a process of their own: see tests/support/apart.py.
	$(PIP) --no-deps --upgrade --target .venv/apart 'tokenizers>=1.0.1,<1.1' 'mistral-common>=1.13,<1.14' \
	  pillow pycountry pydantic-extra-types
	@# torchtitan and the later Megatron import triton even on a CPU. Beside torch, every test would.
	$(PIP) --no-deps --upgrade --target .venv/triton triton==3.9.0
	$(PIP) --no-deps --upgrade --target .venv/torchtitan-0.2 torchtitan==0.2.2
	$(PIP) --no-deps --upgrade --target .venv/torchtitan-0.3 torchtitan==0.3.0 torch_checkpointing==0.1.1 spmd_types==0.2.3
	$(PIP) --no-deps --upgrade --no-compile --target .venv/megatron-0.21 --python-version 3.12 --ignore-requires-python \
	  megatron-core==0.21.0
	touch $@

.venv/benchmark-ready: .venv/dev-ready benchmarks/requirements.txt
	$(PIP) -r benchmarks/requirements.txt
	@# Its torchvision would replace the pinned torch; benchmarks/requirements.txt has what it needs here.
	$(PIP) --no-deps litdata
	touch $@
