# make fuzz [FUZZ_SECONDS=4] [FUZZ_SEED=N]: each fuzz_NAME.c under libFuzzer, ASan and UBSan.

# The distribution's default clang, whose sanitizers .ci/install-packages installs.
FUZZ_CC ?= clang-$(if $(filter 15,$(LLVM_VERSION)),14,$(LLVM_VERSION))
FUZZ_SECONDS ?= 4
FUZZ_SEED ?= 0
FUZZ_NAMES := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_PROGRAMS := $(FUZZ_NAMES:%=$(BUILD)/fuzz_%)

# The rules down to fuzz-runs are for the make that `fuzz` starts, whose BUILD is the fuzz folder.
$(filter-out %/fuzz_replay,$(FUZZ_PROGRAMS)): $(BUILD)/%: \
        $(BUILD)/obj/tests/fuzz/%.o $(BUILD)/obj/tests/fuzz/fuzz.o \
        $(filter %/npy.o,$(call objects,client/xpuctl)) $(call archives,daemon/compiler $(DAEMON))
	$(call link,-fsanitize=fuzzer $(LIBS_compiler))

$(BUILD)/fuzz_replay: $(BUILD)/obj/tests/fuzz/fuzz_replay.o $(BUILD)/obj/tests/fuzz/fuzz.o \
        $(call helpers,tests/unit/worker) $(call archives,daemon/worker $(NEEDS_worker))
	$(call link,-fsanitize=fuzzer $(LIBS_worker))

$(BUILD)/seeds/made: tests/fuzz/make-seeds $(SCHEMAS) tests/kernels/basic.cl
	$(call say,SEEDS) $< $(@D) && touch $@

$(FUZZ_NAMES:%=fuzz-run-%): fuzz-run-%: $(BUILD)/fuzz_% $(BUILD)/seeds/made
	@tests/fuzz/run $(BUILD) $* $(FUZZ_SECONDS) $(FUZZ_SEED)

fuzz-runs: $(FUZZ_NAMES:%=fuzz-run-%)

fuzz:
	@.ci/install-packages build fuzz
	@$(MAKE) $(PARALLEL) BUILD=$(BUILD)/fuzz CC=$(FUZZ_CC) \
	    CFLAGS='-O1 -g -Wno-unknown-warning-option' \
	    SANITIZE=fuzzer-no-link,address,undefined fuzz-runs

.PHONY: fuzz fuzz-runs $(FUZZ_NAMES:%=fuzz-run-%)
