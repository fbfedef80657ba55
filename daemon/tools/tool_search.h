/*
 * Which tools the compiler needs, and the order of the folders in which it looks for them. The
 * daemon runs them, and `xpuctl doctor` reports on them.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define QUOTED(number) #number
#define QUOTED_VALUE(macro) QUOTED(macro)

/* Debian's name for a program or package of the LLVM that xpud is built with. */
#define WITH_LLVM_VERSION(name) name "-" QUOTED_VALUE(LLVM_VERSION)

#define TOOL_CLANG WITH_LLVM_VERSION("clang")
#define TOOL_TRANSLATOR WITH_LLVM_VERSION("llvm-spirv")
#define TOOL_LINKER "ld"
#define TOOL_LIBCLC "nvptx64--.bc" /* a library of bitcode, not a program */

struct tool {
    const char *name;
    const char *package; /* the Debian package that installs the tool */
    const char *system_folder;
    int access; /* X_OK or R_OK */
};

/* Describes one of the TOOL_ names. Any other name is assumed to be a program and its package. */
struct tool tool_describe(const char *name);

/*
 * Returns whether a folder holds the wanted file. `folder` is `length` bytes long, is never empty,
 * and need not end with a NUL.
 */
typedef bool folder_fn(void *data, const char *folder, int length);

/* Calls `has` on each folder of a colon-separated list until it is true. `list` may be NULL. */
bool tool_search_list(const char *list, folder_fn *has, void *data);

/*
 * If XPUD_TOOL_PATH is set, only its folders are tried, so an empty value means that nothing is
 * installed. Otherwise the order is PREFIX/libexec/xpud/tools, where a packed build keeps its
 * tools, then PATH, then the folder that Debian uses. `prefix` may be NULL.
 */
bool tool_search(const struct tool *tool, const char *prefix, folder_fn *has, void *data);
