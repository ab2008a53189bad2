# Shortcuts over CMake that first install what is missing. Plain CMake works too: see the README.

BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=

configure = cmake -S . -B $(BUILD) -DCMAKE_UNITY_BUILD=ON $(CMAKE_FLAGS) \
	$(if $(wildcard $(BUILD)/CMakeCache.txt),,-G Ninja)
compile = cmake --build $(BUILD) -j $(JOBS)

.PHONY: all demo test-programs test bench package deb tarball lint sanitize clean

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

# These tests mostly wait for a time limit, so they run side by side. Their ranks spin meanwhile.
waiting_tests = '^(hangs\.|cluster\.time_limit)'
run_tests = ctest --test-dir $(BUILD) --output-on-failure

test: test-programs
	$(run_tests) -j $(JOBS) -E $(waiting_tests); others=$$?; \
		$(run_tests) -j 6 -R $(waiting_tests) && exit $$others

# MPIP, CALIPER and KOKKOS_TOOLS name the prefixes of peers to measure too: see docs/overhead.md.
bench_path = $(if $($(1)),--$(2) '$(abspath $($(1)))')

bench:
	@scripts/setup build demo bench
	@$(MAKE) --no-print-directory all
	@PYTHONPATH=bench python3 -B -m table --lagline $(BUILD)/bin/lagline --cache $(BUILD)/bench-table \
		$(call bench_path,MPIP,mpip) $(call bench_path,CALIPER,caliper) \
		$(call bench_path,KOKKOS_TOOLS,kokkos-tools) $(call bench_path,KOKKOS,kokkos) $(BENCH_FLAGS)
ifeq ($(BENCH_FLAGS),)
	@PYTHONPATH=bench /usr/bin/python3 -B -m programs.overhead lmp python training \
		--lagline $(BUILD)/bin/lagline --seconds 2 --rounds 8 --tools lagline perf py-spy torch.profiler
endif

package: deb
	@$(MAKE) --no-print-directory tarball

deb: all
	@scripts/setup package
	cpack --config $(BUILD)/CPackConfig.cmake -B $(BUILD) -G DEB

# For glibc 2.28 and later it needs micromamba, or TOOLCHAIN: see docs/install.md.
tarball:
ifneq ($(TOOLCHAIN)$(shell command -v micromamba),)
	JOBS=$(JOBS) packaging/make-tarball $(TOOLCHAIN)
else
	@$(MAKE) --no-print-directory all
	cpack --config $(BUILD)/CPackConfig.cmake -B $(BUILD) -G TGZ
	@echo "Without micromamba or TOOLCHAIN, this tarball needs the libraries of this system."
endif

lint:
	@scripts/setup build demo test lint
	scripts/lint

sanitize: test-programs
	scripts/sanitize $(BUILD)

clean:
	rm -rf $(BUILD) build-lint build-asan build-tsan build-ubsan build-aarch64 build-tarball build-intel-mpi \
	  build-firefox
