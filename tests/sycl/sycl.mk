# make test-sycl [DEVICE=gpu]: our SYCL programs through xpud, built by DPC++ from conda-forge.
# make test-sycl-reference runs the same cases on Intel's CPU runtime, which checks the cases.
#
# SYCL_TOOLS is the folder that keeps DPC++ and a Level Zero loader new enough for it.

SYCL_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/xpud/sycl
DPCPP := $(SYCL_TOOLS)/dpcpp
SYCL_BUILD := $(BUILD)/tests/sycl

SYCL_LANGUAGE := --no-default-config --gcc-toolchain=/usr -std=c++20 -I.
SYCL_CXXFLAGS := $(SYCL_LANGUAGE) -O2 -fp-model=precise -Wall -Wextra $(if $(WERROR),-Werror)
sycl_link = $(call say,LINK) $(DPCPP)/bin/icpx $(SYCL_LANGUAGE) -fsycl -o $@ $(filter %.o,$^) \
            -L$(DPCPP)/lib -Wl,-rpath,$(DPCPP)/lib
sycl_objects = $(patsubst %,$(BUILD)/obj/%.sycl.o,$(1))

# The file that lists the cases has no kernel, and so needs no pass for the device.
$(BUILD)/obj/%.sycl.o: %.cpp $(wildcard tests/sycl/*.hpp) .ci/install-sycl
	$(call say,SYCL) $(DPCPP)/bin/icpx $(SYCL_CXXFLAGS) $(if $(filter %/cases,$*),,-fsycl) -c -o $@ $<

$(SYCL_BUILD)/cases: $(call sycl_objects,$(addprefix tests/sycl/,kernels memory queues specialization cases))
	$(sycl_link)

$(SYCL_BUILD)/process: $(call sycl_objects,tests/sycl/process)
	$(sycl_link)

$(SYCL_BUILD)/sum: $(call sycl_objects,client/examples/sum)
	$(sycl_link)
