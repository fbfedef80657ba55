# make         the daemon, xpuctl and libxpud, under build/
# make demo    install what is missing, build, and run real jobs through a private daemon
# make test    the same set-up, then every test that this machine can run
# make deb     a Debian package, under build/; or make install, with PREFIX and DESTDIR
#
# docs/development.md lists the other targets. BUILD=DIR builds elsewhere, SANITIZE=address,undefined
# adds sanitizers, and WERROR=1 makes warnings errors.

BUILD ?= build
CFLAGS ?= -O2 -g

# The newest LLVM for which the distribution has a SPIR-V translator: 15 on Debian 12, 19 on 13.
LLVM_VERSION ?= $(shell .ci/llvm-version)
LLVM_VERSION := $(LLVM_VERSION)

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:
MAKEFLAGS += --no-builtin-rules --no-print-directory

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wundef \
            -Wvla -Wno-format-truncation $(if $(WERROR),-Werror)
SANITIZERS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all \
                               -fno-omit-frame-pointer)
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -I. -Iclient/include -isystem $(BUILD)/gen \
            -isystem /usr/include/llvm-c-$(LLVM_VERSION) \
            -isystem /usr/include/llvm-$(LLVM_VERSION) -DLLVM_VERSION=$(LLVM_VERSION)
ALL_CFLAGS = $(LANGUAGE) $(WARNINGS) $(SANITIZERS) -fPIC -fstack-protector-strong -pthread \
             -ffunction-sections '-ffile-prefix-map=$(CURDIR)=.' $(CPPFLAGS) $(CFLAGS)
ALL_LDFLAGS = $(SANITIZERS) -pthread -Wl,--as-needed,--gc-sections,-z,relro,-z,now $(LDFLAGS)

PROTOBUF := -lprotobuf-c

say = $(if $(V),,@printf '  %-6s %s\n' $(1) $@;) mkdir -p $(@D);
link = $(call say,LINK) $(CC) $(ALL_LDFLAGS) -o $@ $(filter %.o,$^) $(WHOLE) $(filter %.a,$^) \
       -Wl,--no-whole-archive $(1) $(PROTOBUF) -lm
link_shared = $(call link,-shared -Xlinker --version-script=$(filter %.map,$^) $(1))

# ---- Components: a folder and its subfolders are one archive, or with a main.c a program ----

# The subfolders of these are components of their own.
PARENTS := daemon/backend daemon/history tests/bench

sources = $(wildcard $(1)/*.c $(if $(filter $(1),$(PARENTS)),,$(1)/*/*.c))
schema_objects = $(patsubst %.proto,$(BUILD)/obj/%.pb-c.o,$(wildcard $(1)/*.proto))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(call sources,$(1))) $(call schema_objects,$(1))
archives = $(patsubst %,$(BUILD)/obj/%.a,$(1))

SCHEMAS := $(wildcard proto/*.proto daemon/*/*.proto)
GENERATED := $(SCHEMAS:%.proto=$(BUILD)/gen/%.pb-c.h)

$(BUILD)/gen/%.pb-c.c $(BUILD)/gen/%.pb-c.h: %.proto
	$(call say,PROTO) protoc --c_out=$(BUILD)/gen $<

$(BUILD)/obj/%.pb-c.o: $(BUILD)/gen/%.pb-c.c $(GENERATED)
	$(call say,CC) $(CC) $(ALL_CFLAGS) -c -o $@ $<

$(BUILD)/obj/%.o: %.c $(GENERATED)
	$(call say,CC) $(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

# The Level Zero backend has kernels of its own, which it embeds as SPIR-V.
$(BUILD)/gen/%.spv: %.cl
	$(call say,SPIRV) clang-$(LLVM_VERSION) -O2 -target spir64 -cl-std=CL1.2 -emit-llvm -c \
	    -o $@.bc $< && llvm-spirv-$(LLVM_VERSION) --spirv-max-version=1.2 -o $@ $@.bc

$(BUILD)/obj/daemon/backend/level_zero/transfer.o: $(BUILD)/gen/daemon/backend/level_zero/transfer.spv
$(BUILD)/obj/daemon/backend/level_zero/transfer.o: private ALL_CFLAGS += -Wa,-I$(BUILD)/gen

# Appended (q), since two subfolders may have objects of one name.
$(BUILD)/obj/%.a: $$(filter-out $(BUILD)/obj/$$*/main.o,$$(call objects,$$*))
	$(call say,AR) rm -f $@; $(AR) qcs $@ $^

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)

# What each component links, besides itself: NEEDS_ are components, LIBS_ are libraries.
DAEMON := daemon/ipc daemon/backend daemon/tools daemon/code daemon/log proto
HISTORY := daemon/history/reader daemon/history
NEEDS_config := proto
NEEDS_supervisor := daemon/config daemon/telemetry daemon/history/store $(HISTORY) $(DAEMON)
LIBS_supervisor := -luv -lsqlite3 -lmicrohttpd -lsystemd -lnettle -lseccomp
NEEDS_history := proto
LIBS_history := -lsqlite3
NEEDS_store := $(HISTORY) $(DAEMON)
LIBS_store := -luv -lsqlite3
NEEDS_telemetry := $(DAEMON)
LIBS_telemetry := -luv -lmicrohttpd
NEEDS_worker := $(DAEMON)
LIBS_worker := -luv
NEEDS_monitor := $(DAEMON)
NEEDS_demangle := proto
LIBS_demangle := -liberty
NEEDS_compiler := daemon/demangle daemon/cpu_code $(DAEMON)
LIBS_compiler := -liberty -lnettle -l:libSPIRV-Tools.a -lstdc++
NEEDS_codegen := daemon/cpu_code daemon/compiler/base $(DAEMON)
LIBS_codegen := -lLLVM-$(LLVM_VERSION) -lnettle -z defs -z nodelete
NEEDS_backend := proto
NEEDS_level_zero := $(DAEMON)
LIBS_level_zero := -lze_loader
NEEDS_cuda := $(DAEMON)
NEEDS_cpu_driver := daemon/cpu_code $(DAEMON)
LIBS_cpu_driver := -lnettle -z nodelete
NEEDS_source := proto
NEEDS_lib := client/link client/source proto
NEEDS_xpuctl := client/lib client/link client/source $(HISTORY) daemon/demangle daemon/tools proto
LIBS_xpuctl := -liberty -ljansson -lsqlite3

component = $(call objects,$(1)) $(call archives,$(NEEDS_$(notdir $(1))))

# ---- What is shipped ----

COMPILER := $(BUILD)/libexec/xpud/xpud-compile
CODEGEN := $(BUILD)/lib/xpud/codegen.so
BUNDLER = $(BUILD)/bin/xpuctl $(COMPILER) $(CODEGEN)
PROGRAMS := $(BUILD)/bin/xpud $(BUILD)/bin/xpuctl $(BUILD)/libexec/xpud/xpud-worker \
            $(BUILD)/libexec/xpud/xpud-monitor $(COMPILER)
PLUGINS := $(BUILD)/lib/xpud/backend_level_zero.so $(BUILD)/lib/xpud/backend_cuda.so \
           $(BUILD)/lib/xpud/libze_xpud_cpu.so $(CODEGEN)
LIBRARY := $(BUILD)/lib/libxpud.so
PLATFORM := $(BUILD)/lib/libxpud-opencl.so.1
ZE_DRIVER := $(BUILD)/lib/libze_xpud.so.1
PRELOAD := $(BUILD)/lib/xpud/libxpud-preload.so
CUDA_FRONT := $(BUILD)/lib/xpud/libxpud-cuda.so
BUILTIN := $(BUILD)/share/xpud/builtin.xpb
EXAMPLES := $(patsubst client/examples/%.c,$(BUILD)/examples/%,$(wildcard client/examples/*.c))

all: $(PROGRAMS) $(PLUGINS) $(LIBRARY) $(BUILD)/include/xpud.h $(BUILTIN) $(EXAMPLES)

# These link many components. Taking each whole makes a name that two of them define an error.
$(BUILD)/bin/xpud $(BUILD)/bin/xpuctl: private WHOLE := -Wl,--whole-archive

$(BUILD)/bin/xpud: $(call component,daemon/supervisor)
	$(call link,$(LIBS_supervisor))

$(BUILD)/bin/xpuctl: $(call component,client/xpuctl)
	$(call link,$(LIBS_xpuctl))

$(BUILD)/libexec/xpud/xpud-worker: $(call component,daemon/worker)
	$(call link,$(LIBS_worker))

$(BUILD)/libexec/xpud/xpud-monitor: $(call component,daemon/monitor)
	$(call link)

$(COMPILER): $(call component,daemon/compiler)
	$(call link,$(LIBS_compiler))

$(CODEGEN): $(call component,daemon/codegen) daemon/codegen/exports.map
	$(call link_shared,$(LIBS_codegen))

$(BUILD)/lib/xpud/backend_%.so: $$(call component,daemon/backend/$$*) daemon/backend/exports.map
	$(call link_shared,$(LIBS_$*))

$(BUILD)/lib/xpud/libze_xpud_cpu.so: $(call component,daemon/cpu_driver) daemon/cpu_driver/exports.map
	$(call link_shared,$(LIBS_cpu_driver))

# With protobuf-c inside, it can be mounted into a container that has only a libc.
$(LIBRARY).1: private PROTOBUF := -l:libprotobuf-c.a

# Never unloaded, because it leaves a fork handler and a thread-exit handler behind.
$(LIBRARY).1: $(call component,client/lib) client/lib/exports.map
	$(call link_shared,-Xlinker -soname=$(@F) -z nodelete)

$(LIBRARY): $(LIBRARY).1
	@ln -sf $(<F) $@

$(BUILD)/include/xpud.h: client/include/xpud.h
	$(call say,COPY) cp $< $@

$(BUILTIN): $(wildcard kernels/*.cl kernels/*.h) $(BUNDLER)
	$(call say,BUNDLE) $(BUILD)/bin/xpuctl build kernels/builtin.cl -o $@ >/dev/null

WITH_LIBRARY = -L$(BUILD)/lib -lxpud -Xlinker -rpath='$$ORIGIN/$(1)/lib'

$(BUILD)/examples/%: $(BUILD)/obj/client/examples/%.o $(LIBRARY)
	$(call link,$(call WITH_LIBRARY,..))

# The OpenCL platform defines the loader's own names, and must call its own definitions.
all: $(PLATFORM) $(BUILD)/opencl/xpud.icd
$(PLATFORM): $(call objects,client/opencl) $(call archives,client/runtime) \
             client/opencl/exports.map $(LIBRARY)
	$(call link_shared,-Xlinker -soname=$(@F) -Xlinker -Bsymbolic -z defs -z nodelete \
	                   $(call WITH_LIBRARY,..))

$(BUILD)/opencl/xpud.icd: $(PLATFORM)
	$(call say,ICD) realpath $< >$@

# So does the Level Zero driver.
all: $(ZE_DRIVER)
$(ZE_DRIVER): $(call objects,client/level_zero) $(call objects,client/runtime) \
              client/level_zero/exports.map $(LIBRARY)
	$(call link_shared,-Xlinker -soname=$(@F) -Xlinker -Bsymbolic -z defs -z nodelete \
	                   $(call WITH_LIBRARY,..))

# It is loaded into any program, such as a shell, so it can have no sanitizer. It defines the
# functions that _FORTIFY_SOURCE would replace.
all: $(PRELOAD)
$(PRELOAD) $(call objects,client/preload): private SANITIZERS :=
$(call objects,client/preload): private ALL_CFLAGS += -U_FORTIFY_SOURCE
$(PRELOAD): $(call objects,client/preload) client/preload/exports.map
	$(call link_shared,-Xlinker -soname=$(@F) -z defs)

# It takes the name of NVIDIA's driver, and needs the driver under another, which `xpuctl exec` gives
# it. An empty library of that name puts the need on record.
DRIVER_ALIAS := $(BUILD)/obj/client/cuda/libxpud-nvidia-driver.so
$(DRIVER_ALIAS):
	$(call say,LINK) $(CC) -shared -x c /dev/null -Xlinker -soname=$(@F) -o $@

all: $(CUDA_FRONT)
$(CUDA_FRONT): private PROTOBUF := -l:libprotobuf-c.a
$(CUDA_FRONT): $(call objects,client/cuda) $(call archives,client/link daemon/demangle proto) \
               client/cuda/exports.map $(DRIVER_ALIAS)
	$(call link_shared,-Xlinker -soname=libcuda.so.1 -Xlinker -Bsymbolic -z defs -z nodelete -liberty \
	                   -Xlinker --no-as-needed $(DRIVER_ALIAS) -Xlinker --as-needed)

# Both read SPIR-V, and like libxpud need nothing but a libc.
$(PLATFORM) $(ZE_DRIVER): $(call archives,daemon/code proto)
$(PLATFORM) $(ZE_DRIVER): private PROTOBUF := -l:libprotobuf-c.a

all: $(BUILD)/examples/render.xpb
$(BUILD)/examples/render.xpb: client/examples/render.cl client/examples/render.h $(BUNDLER)
	$(call say,BUNDLE) $(BUILD)/bin/xpuctl build $< -o $@ >/dev/null

# Packages come first, in a step of their own, and the build then uses every core.
PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

demo:
	@.ci/install-packages build
	@$(MAKE) $(PARALLEL) all
	@client/examples/demo $(BUILD)

clean:
	rm -rf $(BUILD)

include kernels/library/library.mk
include systemd/packaging/packaging.mk
include tests/tests.mk

.PHONY: all demo clean
