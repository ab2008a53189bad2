# Shortcuts over CMake that first install what is missing. Plain CMake works too: see the README.

BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=

configure = cmake -S . -B $(BUILD) -DCMAKE_UNITY_BUILD=ON $(CMAKE_FLAGS) \
	$(if $(wildcard $(BUILD)/CMakeCache.txt),,-G Ninja)
compile = cmake --build $(BUILD) -j $(JOBS)

.PHONY: all demo test-programs test lint sanitize clean

all:
	@scripts/setup build
	$(configure) $(if $(wildcard $(BUILD)/CMakeCache.txt),,-DBUILD_TESTING=OFF)
	$(compile) --target lagline lagline_guest

demo:
	@scripts/setup build demo
	@$(MAKE) --no-print-directory all
	@examples/heat/demo.sh $(BUILD)

test-programs:
	@scripts/setup build demo test
	$(configure) -DBUILD_TESTING=ON
	$(compile)

test: test-programs
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure

lint:
	@scripts/setup build demo test lint
	scripts/lint

sanitize: test-programs
	scripts/sanitize $(BUILD)

clean:
	rm -rf $(BUILD) build-lint build-asan build-tsan build-ubsan
