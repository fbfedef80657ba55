# The library of OpenCL C's built-in functions, as bitcode. Included by the top-level Makefile.
#
# A target's layer becomes NAME.bc, and each other source common-NAME.bc. They are not linked into
# one file, because the compiler then has to parse only those that a kernel needs.

KERNEL_LAYERS := $(basename $(notdir $(wildcard kernels/library/cpu.cl kernels/library/nvptx.cl)))
KERNEL_COMMON := $(filter-out $(KERNEL_LAYERS),$(basename $(notdir $(wildcard kernels/library/*.cl))))
KERNEL_LIBRARY := $(patsubst %,$(BUILD)/share/xpud/library/%.bc,$(KERNEL_LAYERS) \
                    $(KERNEL_COMMON:%=common-%))

# relaxed.h says why one file has another target. The flags keep spir64's address spaces.
KERNEL_TARGET := -target spir64
$(BUILD)/obj/kernels/library/relaxed.bc: private KERNEL_TARGET := -target x86_64 \
    -Xclang -ffake-address-space-map -Xclang -faddress-space-map-mangling=yes

KERNEL_POINTERS := $(if $(filter 15,$(LLVM_VERSION)),-Xclang -opaque-pointers)

# -O2 only keeps clang from marking each function as not to be optimised.
$(BUILD)/obj/kernels/library/%.bc: kernels/library/%.cl $(wildcard kernels/library/*.h) \
                                   proto/base/image.h
	$(call say,CL) clang-$(LLVM_VERSION) $(KERNEL_TARGET) -cl-std=CL3.0 -cl-no-stdinc -O2 \
	    $(KERNEL_POINTERS) -Xclang -disable-llvm-passes -Xclang -disable-lifetime-markers \
	    -fno-strict-aliasing -fomit-frame-pointer -fno-asynchronous-unwind-tables \
	    -fdiscard-value-names -cl-fp32-correctly-rounded-divide-sqrt \
	    -Wall $(if $(WERROR),-Werror) -emit-llvm -c -o $@ $<

$(BUILD)/share/xpud/library/common-%.bc: $(BUILD)/obj/kernels/library/%.bc
	$(call say,COPY) cp $< $@

$(BUILD)/share/xpud/library/%.bc: $(BUILD)/obj/kernels/library/%.bc
	$(call say,COPY) cp $< $@

# The compiler reads the library when it runs, so whatever needs the one needs the other.
$(COMPILER) $(CODEGEN): | $(KERNEL_LIBRARY)
$(BUILTIN): $(KERNEL_LIBRARY)

kernel-library: $(KERNEL_LIBRARY)

.PHONY: kernel-library
