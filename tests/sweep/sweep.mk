# A second prefix, whose supervisor, worker and backend are the shipped objects linked with the
# wrappers of this folder, and a libxpud made the same way. See tests/sweep/board.h.

FAULTY := $(BUILD)/tests/faulty
sweep_objects = $(patsubst %,$(BUILD)/obj/tests/sweep/%.o,$(1))

WRAPPERS := $(call sweep_objects,allocations board)
WRAPPED := malloc calloc realloc reallocarray free strdup strndup asprintf __asprintf_chk mmap \
           memfd_create socketpair protobuf_c_message_unpack protobuf_c_message_free_unpacked
WRAP := $(WRAPPED:%=-Wl,--wrap=%)

$(FAULTY)/bin/xpud: $(call component,daemon/supervisor) $(WRAPPERS) $(call sweep_objects,clock)
	$(call link,$(WRAP) -Xlinker --wrap=uv_now $(LIBS_supervisor))

# The plug-in uses the worker's wrappers, so that the process has one account of what is live.
$(FAULTY)/libexec/xpud/xpud-worker: $(call component,daemon/worker) $(WRAPPERS)
	$(call link,$(WRAP) $(patsubst %,-Xlinker --export-dynamic-symbol='%*',__wrap_ board) \
	            $(LIBS_worker))

REAL_BACKEND := $(BUILD)/obj/daemon/backend/level_zero/backend.o
$(call sweep_objects,real_backend): $(REAL_BACKEND)
	$(call say,RENAME) objcopy --redefine-sym xpud_backend=real_backend \
	    --redefine-sym __odr_asan.xpud_backend=__odr_asan.real_backend $< $@

$(FAULTY)/lib/xpud/backend_level_zero.so: $(call sweep_objects,backend real_backend) \
        $(filter-out $(REAL_BACKEND),$(call component,daemon/backend/level_zero)) \
        daemon/backend/exports.map
	$(call link_shared,$(WRAP) $(LIBS_level_zero))

RELINKED := $(addprefix $(FAULTY)/,bin/xpud libexec/xpud/xpud-worker lib/xpud/backend_level_zero.so)
BORROWED := $(filter-out $(RELINKED),$(patsubst $(BUILD)/%,$(FAULTY)/%,$(PROGRAMS) $(PLUGINS)))

$(BORROWED): $(FAULTY)/%: | $(BUILD)/%
	$(call say,LN) ln -sfr $(BUILD)/$* $@

# One object that hides its inner names, so that a test's own calls are not wrapped. A program
# that has it takes nothing from libxpud.so.
$(call sweep_objects,libxpud): $(call component,client/lib) $(WRAPPERS)
	$(call say,LINK) $(CC) -r -nostdlib $(WRAP) -o $@ $^ && \
	    objcopy --wildcard --keep-global-symbol='xpud_[!_]*' --keep-global-symbol='board*' $@

$(addprefix $(BUILD)/tests/integration/faults/,test_sweep test_driver_faults test_move_faults): \
        $(call sweep_objects,libxpud rig) | $(RELINKED) $(BORROWED)
$(BUILD)/tests/integration/faults/test_sweep: $(call sweep_objects,scenario holdings)

# Also the sweeps that are too long for `make test`.
sweep: all $(BUILD)/tests/integration/faults/test_sweep $(TEST_BUNDLES)
	@XPUD_SWEEP_ALL=1 $(BUILD)/tests/integration/faults/test_sweep

.PHONY: sweep
