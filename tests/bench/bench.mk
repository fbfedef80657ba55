# make bench [DEVICE=gpu|cpu|INDEX|UUID]: xpud beside direct driver calls, through a private daemon.

BENCH := $(BUILD)/tests/bench/xpud-bench

# Each folder includes only those after it. This one has the runner and its reports; experiments/
# has what is measured; fixture/ has the daemon, clients and settings that an experiment is given;
# and sides/ has the ways to reach a device: xpud, its drop-in drivers, and each vendor's.
BENCH_FOLDERS := tests/bench $(addprefix tests/bench/,experiments fixture sides)

# The baselines share the CUDA backend's declarations and the compiler's reader of bundles.
$(BENCH): $(foreach folder,$(BENCH_FOLDERS),$(call objects,$(folder))) $(LIBRARY) \
        $(call archives,daemon/backend/cuda daemon/compiler client/link $(DAEMON)) \
        | $(BUILD)/tests/bench/kernels.xpb $(BUILD)/tests/bench/kernels.cl \
          $(BUILD)/tests/kernels/pattern.xpb
	$(call link,$(call WITH_LIBRARY,../..) -ljansson -lnettle)

$(BUILD)/tests/bench/kernels.xpb: tests/bench/kernels.cl $(BUNDLER)
	$(call say,BUNDLE) $(BUILD)/bin/xpuctl build $< -o $@ >/dev/null

$(BUILD)/tests/bench/kernels.cl: tests/bench/kernels.cl
	$(call say,COPY) cp $< $@

test-programs: $(BENCH)

bench: all $(BENCH)
	@$(BENCH) $(if $(DEVICE),--device '$(DEVICE)')

# make bench-history: the database beside plain SQLite. It needs about 2 GiB in $TMPDIR or /var/tmp.

HISTORY_BENCH := $(BUILD)/tests/bench/xpud-bench-history

$(HISTORY_BENCH): $(call objects,tests/bench/history) \
        $(call archives,daemon/history/store $(NEEDS_store))
	$(call link,$(LIBS_store))

test-programs: $(HISTORY_BENCH)

bench-history: $(HISTORY_BENCH)
	@$(HISTORY_BENCH)

# make bench-cold [DEVICE=cpu|gpu]: first results of OpenCL programs, beside another platform.

COLD_BENCH := $(BUILD)/tests/bench/cold
COLD_SCRIPTS := $(addprefix $(BUILD)/,$(wildcard tests/bench/cold/*.py))
COLD_CXXFLAGS := -std=c++17 -DCL_TARGET_OPENCL_VERSION=120

$(COLD_SCRIPTS): $(BUILD)/%: %
	$(call say,COPY) cp $< $@

$(COLD_BENCH)/solve: tests/bench/cold/solve.cpp
	$(call say,CXX) $(CXX) $(COLD_CXXFLAGS) -O1 -Wall -o $@ $< -lOpenCL

test-programs: $(COLD_SCRIPTS)

bench-cold:
	@.ci/install-packages build peers
	@$(MAKE) $(PARALLEL) all $(COLD_SCRIPTS) $(COLD_BENCH)/solve
	@$(COLD_BENCH)/run.py --device $(or $(DEVICE),cpu)

.PHONY: bench bench-history bench-cold
