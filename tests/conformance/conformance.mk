# make conformance: clinfo, clpeak, the tests of PyOpenCL, CLBlast and piglit, and the checks in
# applications/, through xpud and on PoCL. make test-conformance: CI's part, through xpud alone.

CONFORMANCE := $(addprefix $(BUILD)/,$(wildcard tests/conformance/*.py tests/conformance/*/*.py)) \
               $(PYTHON_HARNESS)
VIENNACL := $(BUILD)/tests/conformance/applications/viennacl
RUN_CONFORMANCE = PYTHONDONTWRITEBYTECODE=1 XPUD_TEST_DEVICE=$(or $(DEVICE),cpu) \
                  /usr/bin/python3 $(BUILD)/tests/conformance/run.py

SUBSET := tools/clinfo $(addprefix clblast/,xaxpy xdot) clfft/radices hashcat/md5 openmm/motion \
    $(addprefix pyopencl/test_,wrapper enqueue_copy arrays_in_structs) \
    $(addprefix piglit/,api.* custom.* program.build.fail.* program.check_*) \
    $(addprefix piglit/program.execute.,calls* get-* global-offset local-memory vector-conversion \
                image-* sampler builtin.builtin-float-pow-* vstore.vstore_half-double-global)

# These fail on PoCL too.
NOT_IN_SUBSET := $(addprefix piglit/api.cl,createprogramwithbinary getcommandqueueinfo \
                   getdeviceinfo getextensionfunctionaddressforplatform)

$(BUILD)/tests/conformance/%.py: tests/conformance/%.py
	$(call say,COPY) cp $< $@

$(VIENNACL): tests/conformance/applications/viennacl.cpp
	$(call say,CXX) $(CXX) $(COLD_CXXFLAGS) -Wall -o $@ $< -lOpenCL

conformance-programs: all $(CONFORMANCE)

conformance-set-up:
	@.ci/install-packages build conformance
	@$(MAKE) $(PARALLEL) conformance-programs

conformance: conformance-set-up
	@.ci/install-packages applications
	@$(MAKE) $(VIENNACL)
	@$(RUN_CONFORMANCE)

test-conformance: conformance-set-up
	@set -f; $(RUN_CONFORMANCE) --only xpud $(SUBSET) --but $(NOT_IN_SUBSET)

.PHONY: conformance conformance-programs conformance-set-up test-conformance
