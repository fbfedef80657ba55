/* Compiles modules inside the test's own process, where the leak checker sees them. */
#pragma once

#include "tests/support/test.h"

#include "daemon/compiler/base/signature.h"
#include "daemon/compiler/forms/module.h"

#define FIXTURE_MAX_ITEMS 16

#define EMPTY_KERNEL "kernel void k(void) {}\n"

#define PTX_HEADER ".version 7.0\n.target sm_70\n.address_size 64\n"

#define SPIRV_CAPABILITIES                                                \
    "OpCapability Addresses\nOpCapability Kernel\nOpCapability Linkage\n" \
    "OpCapability Int8\nOpCapability Int16\nOpCapability Int64\nOpCapability Float64\n"
#define SPIRV_HEADER SPIRV_CAPABILITIES "OpMemoryModel Physical64 OpenCL\n"

/* It points into itself, and to the strings that it was given. */
struct fixture {
    Xpud__ModuleSource source;
    Xpud__SourceFile main;
    Xpud__SourceFile header_files[FIXTURE_MAX_ITEMS];
    Xpud__SourceFile *headers[FIXTURE_MAX_ITEMS];
    char *options[FIXTURE_MAX_ITEMS];
    struct scratch scratch;
    struct path cache;
    struct build_context build;
    struct portable_module module;
};

void fixture_init(struct fixture *fixture, const char *path, const void *content, size_t size);
void fixture_init_text(struct fixture *fixture, const char *text); /* as k.cl */
void fixture_add_header(struct fixture *fixture, const char *path, const char *text);
void fixture_add_option(struct fixture *fixture, const char *word);

/* Opens the module, and reads the signatures of its PTX, or else its bitcode, or else its SPIR-V.
 */
bool fixture_open(struct fixture *fixture, struct failure *failure);

/* Generates the PTX of an open module. */
bool fixture_make_ptx(struct fixture *fixture, struct failure *failure);

void fixture_fini(struct fixture *fixture);

/* Opens a module that must fail with this code and these words. */
void assert_refused(const void *content, size_t size, Xpud__Code code, const char *part);

/* Checks a kernel against text such as "y:float*:pointer:float32:1:8 n:int:value:int32?:1:4". */
void assert_signature(const Xpud__Kernel *kernel, const char *expected);
void assert_required_group(const Xpud__Kernel *kernel, uint32_t x, uint32_t y, uint32_t z);

/* SPIR-V from its text form, which need not be valid. */
struct blob assemble_spirv(const char *text);

/* From test_suite(): whether the tools are installed. If not, it reports `tests` as skipped. */
bool have_compiler(const char *tests);
bool have_libclc(const char *tests);

/* A scratch folder that holds links to these tools, for XPUD_TOOL_PATH. `names` ends with NULL. */
struct path folder_with_tools(const char *const *names);

/* A scratch file that may be executed. */
struct path write_program(const char *name, const void *data, size_t size);

int count_files(const char *folder);

/* Makes a file or folder look as if it was last used that long ago. */
void set_age(const char *path, time_t seconds);
