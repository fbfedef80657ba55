# make fuzz [FUZZ_SECONDS=4] [FUZZ_SEED=N]: each fuzz_NAME.c under libFuzzer, ASan and UBSan.

FUZZ_CC ?= clang-14
FUZZ_SECONDS ?= 4
FUZZ_SEED ?= 0
FUZZ_NAMES := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_PROGRAMS := $(FUZZ_NAMES:%=$(BUILD)/fuzz_%)

FUZZ_READERS := client/xpuctl/npy \
    $(addprefix daemon/compiler/,buffer bundle envelope format link link_input link_plan \
                                 ptx_lexer ptx_range ptx_reader ptx_stamp ptx_state signature span \
                                 spirv spirv_addresses spirv_attributes spirv_calls spirv_index \
                                 spirv_reader spirv_repair spirv_tools spirv_writer state \
                                 state_layout state_rewrite state_values)

# The rules down to fuzz-runs are for the make that `fuzz` starts, whose BUILD is the fuzz folder.
$(FUZZ_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/tests/fuzz/%.o $(BUILD)/obj/tests/fuzz/fuzz.o \
        $(FUZZ_READERS:%=$(BUILD)/obj/%.o) $(call archives,proto)
	$(call link,-fsanitize=fuzzer $(LIBS_compiler))

$(BUILD)/seeds/made: tests/fuzz/make-seeds $(SCHEMAS) tests/kernels/basic.cl
	$(call say,SEEDS) $< $(@D) && touch $@

$(FUZZ_NAMES:%=fuzz-run-%): fuzz-run-%: $(BUILD)/fuzz_% $(BUILD)/seeds/made
	@tests/fuzz/run $(BUILD) $* $(FUZZ_SECONDS) $(FUZZ_SEED)

fuzz-runs: $(FUZZ_NAMES:%=fuzz-run-%)

fuzz:
	@.ci/install-packages build checks
	@$(MAKE) $(PARALLEL) BUILD=$(BUILD)/fuzz CC=$(FUZZ_CC) \
	    CFLAGS='-O1 -g -Wno-unknown-warning-option' \
	    SANITIZE=fuzzer-no-link,address,undefined fuzz-runs

.PHONY: fuzz fuzz-runs $(FUZZ_NAMES:%=fuzz-run-%)
