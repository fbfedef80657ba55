# make test-sycl [DEVICE=gpu]: our SYCL programs, built by DPC++ from conda-forge, through xpud.
# make bench-sycl [DEVICE=gpu]: SYCL through xpud, beside CUDA or Intel's CPU runtime.
#
# SYCL_TOOLS is the folder that keeps DPC++, and a Level Zero loader that is new enough for it.

SYCL_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/xpud/sycl
DPCPP := $(SYCL_TOOLS)/dpcpp
SYCL_BUILD := $(BUILD)/tests/sycl

SYCL_LANGUAGE := --no-default-config --gcc-toolchain=/usr -std=c++20 -I.
SYCL_CXXFLAGS := $(SYCL_LANGUAGE) -O2 -fp-model=precise -Wall -Wextra $(if $(WERROR),-Werror)
SYCL_SOURCES := $(wildcard tests/sycl/*.cpp tests/sycl/bench/*.cpp client/examples/*.cpp)
SYCL_HEADERS := $(wildcard tests/sycl/*.hpp tests/sycl/bench/*.hpp)
SYCL_COPIES := $(addprefix $(BUILD)/,$(wildcard tests/sycl/*.py) tests/sycl/bench/work.cu \
                                     tests/sycl/bench/work.hpp)

# A program finds DPC++'s runtime through the link `tools`, which a packed build replaces.
sycl_objects = $(patsubst %,$(BUILD)/obj/%.sycl.o,$(1))
sycl_link = $(call say,LINK) $(DPCPP)/bin/icpx $(SYCL_LANGUAGE) -fsycl -o $@ $(filter %.o,$^) \
            -L$(DPCPP)/lib -Wl,-rpath,'$$ORIGIN/$(1)/tools/dpcpp/lib'

$(BUILD)/obj/%.sycl.o: %.cpp $$(wildcard $$(dir $$*)*.hpp) .ci/install-sycl
	$(call say,SYCL) $(DPCPP)/bin/icpx $(SYCL_CXXFLAGS) -fsycl -c -o $@ $<

# The README builds it with DPC++'s default.
$(call sycl_objects,client/examples/sum): private SYCL_CXXFLAGS += -std=c++17

$(SYCL_BUILD)/cases: \
        $(call sycl_objects,$(addprefix tests/sycl/,kernels memory queues specialization cases))
	$(call sycl_link,.)

$(SYCL_BUILD)/process: $(call sycl_objects,tests/sycl/process)
	$(call sycl_link,.)

$(SYCL_BUILD)/load: $(call sycl_objects,tests/sycl/load)
	$(call sycl_link,.)

$(SYCL_BUILD)/sum: $(call sycl_objects,client/examples/sum)
	$(call sycl_link,.)

$(SYCL_BUILD)/bench/work: $(call sycl_objects,tests/sycl/bench/work)
	$(call sycl_link,..)

$(SYCL_COPIES): $(BUILD)/%: %
	$(call say,COPY) cp $< $@

$(SYCL_BUILD)/sum.cpp: client/examples/sum.cpp
	$(call say,COPY) cp $< $@

sycl-files: all $(addprefix $(SYCL_BUILD)/,cases load process sum sum.cpp bench/work) $(SYCL_COPIES) \
            $(PYTHON_HARNESS) $(BUILD)/tests/README.md
	@ln -sfn $(abspath $(SYCL_TOOLS)) $(SYCL_BUILD)/tools
	@ln -sfn ../harness $(SYCL_BUILD)/harness

sycl-programs:
	@.ci/install-packages build sycl
	@.ci/install-sycl $(SYCL_TOOLS)
	@$(MAKE) $(PARALLEL) sycl-files

test-sycl: sycl-programs
	@PYTHONDONTWRITEBYTECODE=1 XPUD_TEST_DEVICE=$(or $(DEVICE),cpu) $(SYCL_BUILD)/test_sycl.py

bench-sycl: sycl-programs
	@PYTHONDONTWRITEBYTECODE=1 $(SYCL_BUILD)/bench.py --device $(or $(DEVICE),cpu)

# This is DPC++'s own clang-tidy, without the analyzer, which is too slow in SYCL's headers.
lint-sycl:
	@.ci/install-sycl $(SYCL_TOOLS)
	@clang-format --dry-run --Werror $(SYCL_SOURCES) $(SYCL_HEADERS) tests/sycl/bench/work.cu
	@printf '%s\n' $(SYCL_SOURCES) | xargs -P "$$(nproc)" -I {} \
	    $(DPCPP)/bin/compiler/clang-tidy --quiet --checks='-clang-analyzer-*' {} -- $(SYCL_LANGUAGE) \
	    -isystem $(DPCPP)/include -DSYCL_DISABLE_FSYCL_SYCLHPP_WARNING -fno-caret-diagnostics

.PHONY: lint-sycl sycl-files sycl-programs test-sycl bench-sycl
