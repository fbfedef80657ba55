/*
 * Opens a module of any format, converts it to the form that a device needs, and finds the
 * signatures that go with that form.
 */
#pragma once

#include "daemon/codegen/codegen.h"
#include "daemon/compiler/base/build.h"
#include "daemon/compiler/forms/portable.h"

struct span source_file_content(const Xpud__SourceFile *file);

/*
 * Takes the forms that the source's main file has, or compiles its OpenCL C to bitcode. SPIR-V is
 * validated, unless there is bitcode too. The caller ends with portable_module_fini, also on
 * failure.
 */
bool module_open(struct portable_module *module, struct build_context *build,
                 const Xpud__ModuleSource *source, struct failure *failure);

/* For a module that is already compiled: checks the options, and warns if there are any. */
bool module_ignore_options(struct build_context *build, const Xpud__ModuleSource *source,
                           struct failure *failure);

/* Gives values to the SPIR-V's constants. Drops PTX that was made with their defaults. */
bool module_specialize(struct portable_module *module, const Xpud__ModuleSource *source,
                       struct failure *failure);

/* Leaves the module with valid SPIR-V, and translates its bitcode if it has none. */
bool module_need_spirv(struct portable_module *module, struct build_context *build,
                       enum codegen_linkage linkage, struct failure *failure);

/*
 * Each of the next three replaces `signatures` with those of one kind of code.
 *
 * The first is for code that codegen.so will generate. If the module has only SPIR-V, it translates
 * that to bitcode.
 */
bool module_prepare_bitcode(struct portable_module *module, struct build_context *build,
                            struct failure *failure);

/* For a driver that compiles SPIR-V. */
bool module_prepare_spirv(struct portable_module *module, struct build_context *build,
                          struct failure *failure);

/* For the PTX that the module came with. */
bool module_prepare_ptx(struct portable_module *module, struct failure *failure);
