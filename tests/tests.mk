# Tests, checks and benchmarks. Included by the top-level Makefile.
#
# tests/unit/COMPONENT/test_NAME.c is a program that links that component and the other C files of
# its folder. tests/integration/SUBJECT/test_NAME.c links libxpud.so and tests/harness, and starts
# a real daemon.

CHECK_LIBS = $(shell pkg-config --libs check)
programs = $(patsubst %.c,$(BUILD)/%,$(wildcard $(1)))
helpers = $(filter-out $(BUILD)/obj/$(1)/test_%,$(call objects,$(1)))
folder_of = $(firstword $(wildcard daemon/$(1) daemon/backend/$(1) daemon/history/$(1) \
                                   client/$(1)) $(1))
owner = $(firstword $(subst /, ,$(1)))

UNIT_TESTS := $(call programs,tests/unit/*/test_*.c)
INTEGRATION_TESTS := $(call programs,tests/integration/*/test_*.c)
PYTHON_TESTS := $(addprefix $(BUILD)/,$(wildcard tests/integration/*/test_*.py))
PYTHON_HARNESS := $(addprefix $(BUILD)/,$(wildcard tests/harness/*.py))
LANGUAGE_KERNELS := $(addprefix $(BUILD)/tests/integration/language/,groups.cl groups.h memory.cl \
                      parts.cl)
TEST_SOURCES := $(PYTHON_TESTS) $(PYTHON_HARNESS) $(LANGUAGE_KERNELS) \
                $(addprefix $(BUILD)/,$(wildcard tests/kernels/*) tests/run tests/run-one)
TEST_BUNDLES := $(patsubst %.cl,$(BUILD)/%.xpb,$(wildcard tests/kernels/*.cl))

TEST_LIBS_cpu_driver := -lze_loader -Wl,--exclude-libs,cpu_driver.a # or the loader calls the linked copy
TEST_LIBS_level_zero := -rdynamic
TEST_LIBS_config := -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=reallocarray,--wrap=strdup

$(BUILD)/tests/unit/%: $(BUILD)/obj/tests/unit/%.o $$(call helpers,tests/unit/$$(call owner,$$*)) \
        $$(call archives,tests/support $$(call folder_of,$$(call owner,$$*)) \
                         $$(NEEDS_$$(call owner,$$*)))
	@mkdir -p $(BUILD)/libexec/xpud
	$(call link,$(LIBS_$(call owner,$*)) $(TEST_LIBS_$(call owner,$*)) $(CHECK_LIBS))

$(BUILD)/tests/unit/cuda/test_stamps: private TEST_LIBS_cuda += -lnettle
$(BUILD)/tests/unit/cuda/test_stamps: $(patsubst %,$(BUILD)/obj/daemon/compiler/%.o,base/envelope \
        base/signature forms/bundle forms/bundled_signatures forms/portable)

$(INTEGRATION_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(call objects,tests/harness) \
        $(call archives,tests/support daemon/tools proto) $(LIBRARY)
	$(call link,$(call WITH_LIBRARY,../../..) -lsqlite3 -lOpenCL -lze_loader $(CHECK_LIBS))

$(call programs,tests/integration/runtime/test_*.c): $(call objects,client/runtime) \
        $(call helpers,tests/integration/runtime)

$(call programs,tests/integration/counters/test_*.c): $(call helpers,tests/integration/counters)

$(call programs,tests/integration/state/test_*.c): $(call helpers,tests/integration/state)

$(BUILD)/tests/integration/room/test_making_room: $(call objects,client/link)

$(BUILD)/tests/integration/telemetry/test_history_upgrade: \
        $(BUILD)/obj/tests/unit/store/format_1.o

# Linked before the C library, the preloaded library works as it does under `xpuctl exec`.
MIGRATION_TESTS := $(call programs,tests/integration/migration/test_*.c)
$(MIGRATION_TESTS): $(call helpers,tests/integration/migration) $(PRELOAD)
$(MIGRATION_TESTS): private ALL_LDFLAGS += -Wl,--push-state,--no-as-needed $(PRELOAD) \
        -Wl,--pop-state -Xlinker -rpath='$$ORIGIN/../../../lib/xpud'

$(call programs,tests/integration/language/test_*.c): $(call helpers,tests/integration/language) \
        | $(LANGUAGE_KERNELS)

# CUDA programs of our own run against a stand-in for NVIDIA's driver.
STAND_IN := $(BUILD)/tests/integration/cuda/stand-in/libcuda.so.1

$(STAND_IN): $(BUILD)/obj/tests/integration/cuda/stand_in.o
	$(call link,-shared -Xlinker -soname=$(@F) -Xlinker -Bsymbolic)

$(BUILD)/tests/integration/cuda/linked: $(BUILD)/obj/tests/integration/cuda/linked.o $(STAND_IN)
	$(call link,$(STAND_IN))

test-programs: $(BUILD)/tests/integration/cuda/linked

# Copied into the build, so that a packed build can be tested with no checkout.
$(TEST_SOURCES): $(BUILD)/%: %
	$(call say,COPY) cp $< $@

# A link beside each Python test lets it import the package `harness` with no PYTHONPATH.
$(PYTHON_TESTS): | $$(@D)/harness $(PYTHON_HARNESS) $(BUILD)/tests/llvm-version
$(addsuffix harness,$(sort $(dir $(PYTHON_TESTS)))):
	$(call say,LN) ln -sfnr $(BUILD)/tests/harness $@

$(BUILD)/tests/llvm-version:
	$(call say,WRITE) echo $(LLVM_VERSION) >$@

# Tests run the programs that these pages show, check the names in them, and compile the schema.
TESTED_PAGES := $(addprefix $(BUILD)/tests/,README.md proto/xpud.proto \
                  $(patsubst %,docs/%.md,faults kernels library opencl porting tutorial))
$(TESTED_PAGES): $(BUILD)/tests/%: %
	$(call say,COPY) cp $< $@

$(BUILD)/tests/kernels/state.xpb: private KERNEL_OPTIONS := -cl-std=CL2.0
$(TEST_BUNDLES): $(BUILD)/%.xpb: %.cl $(BUNDLER)
	$(call say,BUNDLE) $(BUILD)/bin/xpuctl build $< -o $@ $(KERNEL_OPTIONS) >/dev/null

TEST_SPIRV := $(patsubst %.spvasm,$(BUILD)/%.spv,$(wildcard tests/kernels/*.spvasm))
$(TEST_SPIRV): $(BUILD)/%.spv: %.spvasm
	$(call say,SPIRV) spirv-as --target-env spv1.4 -o $@ $<
$(BUILD)/tests/integration/kernels/test_spirv_modules: | $(TEST_SPIRV)

test-programs: all $(UNIT_TESTS) $(INTEGRATION_TESTS) $(TEST_SOURCES) $(TEST_BUNDLES) \
               $(TESTED_PAGES)

test:
	@.ci/install-packages build test
	@.ci/fetch-prometheus $(BUILD)/tools
	@$(MAKE) $(PARALLEL) test-programs
	@$(BUILD)/tests/run
	@$(MAKE) test-install

# DEVICE is an index, a UUID, gpu or cpu.
test-integration: test-programs
	@$(BUILD)/tests/run integration --device $(or $(DEVICE),cpu)

test-sanitized:
	@.ci/install-packages build test
	@$(MAKE) $(PARALLEL) BUILD=$(BUILD)/asan SANITIZE=address,undefined CFLAGS='-O1 -g' test-programs
	@$(BUILD)/asan/tests/run check

# ---- The ring and the library's threads under TSan ----

TSAN_BUILD := $(BUILD)/tsan
TSAN_TESTS := unit/proto/test_ring unit/proto/test_counter \
              integration/faults/test_faults integration/opencl/test_opencl_events \
              $(addprefix integration/runtime/test_runtime_,threads waits) \
              integration/level_zero/test_ze_threads \
              $(addprefix integration/library/test_,jobs ordering memory recordings) \
              $(addprefix integration/counters/test_counter_,sets jobs frees)

test-threads-prefix: all $(TEST_BUNDLES) $(TEST_SOURCES)

# With no libexec of its own the TSan folder is no prefix, so its tests use the build above it.
# This TSan cannot lay out its memory in an address space as random as recent kernels make it.
test-threads:
	@.ci/install-packages build test
	@$(MAKE) $(PARALLEL) test-threads-prefix
	@$(MAKE) $(PARALLEL) BUILD=$(TSAN_BUILD) SANITIZE=thread CFLAGS='-O1 -g' \
	    $(addprefix $(TSAN_BUILD)/tests/,run run-one $(TSAN_TESTS)) \
	    $(TSAN_BUILD)/lib/libxpud-opencl.so.1 $(TSAN_BUILD)/lib/libze_xpud.so.1
	@rm -rf $(TSAN_BUILD)/libexec
	@TSAN_OPTIONS='halt_on_error=1 die_after_fork=0 atexit_sleep_ms=0' \
	    setarch -R $(TSAN_BUILD)/tests/run check

# ---- Style and static analysis. FILES=... checks only those C files. ----

FILES ?= $(shell find client daemon proto tests -name '*.[ch]' -not -path 'tests/kernels/*')

format:
	clang-format -i $(FILES)

# How many states the analyzer explores in a function. Its own 225000 is too slow for CI.
ANALYZER_NODES ?= 40000

lint-c: $(GENERATED)
	@clang-format --dry-run --Werror $(FILES)
	@printf '%s\n' $(filter %.c,$(FILES)) | xargs -P "$$(nproc)" -I {} \
	    clang-tidy --quiet {} -- $(LANGUAGE) -fno-caret-diagnostics \
	    -Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_NODES)

# Includes must follow the table of folders in docs/architecture.md. The check is tested first.
lint-includes:
	python3 tests/lint/test_includes.py -q
	python3 tests/lint/includes.py

lint: lint-includes lint-c
	shellcheck $$(grep -rlE '^#(!| shellcheck).*\bb?a?sh$$' .ci client systemd tests)
	clang-format --dry-run --Werror tests/bench/cold/solve.cpp tests/conformance/*/*.cpp
	clang-tidy --quiet --checks='-clang-analyzer-*' tests/bench/cold/solve.cpp -- $(COLD_CXXFLAGS)
	flake8 --max-line-length=100 tests
	mypy --strict --cache-dir=$(BUILD)/mypy tests/lint/includes.py tests/bench/cold/run.py

include tests/bench/bench.mk
include tests/conformance/conformance.mk
include tests/cuda/cuda.mk
include tests/fuzz/fuzz.mk
include tests/soak/soak.mk
include tests/sweep/sweep.mk
include tests/sycl/sycl.mk
include tests/system/system.mk

.PHONY: test-programs test test-integration test-sanitized test-threads test-threads-prefix \
        format lint-includes lint-c lint
