#include "daemon/compiler/cache/toolchain.h"

#include <dlfcn.h>
#include <glob.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "daemon/code/buffer.h"
#include "daemon/cpu_code/processor.h"
#include "daemon/tools/tool.h"
#include "proto/base/prefix.h"
#include "proto/base/util.h"

static const char *const own_files[] = {"lib/xpud/*.so", "share/xpud/library/*.bc"};

static const char *const tools[] = {TOOL_CLANG, TOOL_TRANSLATOR, TOOL_LINKER, TOOL_LIBCLC};

/* From release 18 on, the names of LLVM's libraries end in the minor version, which is 1. */
static const char *const llvm_libraries[] = {
#if LLVM_VERSION < 18
    "libLLVM-" QUOTED_VALUE(LLVM_VERSION) ".so.1",
    "libclang-cpp.so." QUOTED_VALUE(LLVM_VERSION),
    "libLLVMSPIRVLib.so." QUOTED_VALUE(LLVM_VERSION),
#else
    "libLLVM.so." QUOTED_VALUE(LLVM_VERSION) ".1",
    "libclang-cpp.so." QUOTED_VALUE(LLVM_VERSION) ".1",
    "libLLVMSPIRVLib.so." QUOTED_VALUE(LLVM_VERSION) ".1",
#endif
};

static void add_file(struct buffer *text, const char *path)
{
    struct stat file;
    if (stat(path, &file) == 0)
        buffer_printf(text, "%s %lld %lld.%ld\n", basename((char *)path), (long long)file.st_size,
                      (long long)file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
}

static void add_own_files(struct buffer *text, const char *relative_pattern)
{
    char pattern[PATH_MAX];
    struct failure ignored;
    glob_t files = {0};
    if (prefix_path(relative_pattern, pattern, &ignored))
        text->failed |= glob(pattern, 0, NULL, &files) == GLOB_NOSPACE;
    for (size_t i = 0; i < files.gl_pathc; i++)
        add_file(text, files.gl_pathv[i]);
    globfree(&files);
}

/* A folder_fn that never ends the search. */
static bool add_libraries(void *text, const char *folder, int length)
{
    for (size_t i = 0; i < LENGTH(llvm_libraries); i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s/%s", length, folder, llvm_libraries[i]);
        add_file(text, path);
    }
    return false;
}

/* A packed build, like LLVM's own releases, keeps the libraries in lib/ beside the tools' bin/. */
static void add_tool(struct buffer *text, const char *name)
{
    char path[PATH_MAX];
    char real[PATH_MAX];
    struct failure missing;
    if (!tool_find(name, path, &missing) || !realpath(path, real))
        return;
    add_file(text, real);
    snprintf(path, sizeof path, "%s/../lib", dirname(real));
    tool_search_list(path, add_libraries, text);
}

/* The distribution keeps LLVM's libraries in the folder of the C library. */
static void add_system_libraries(struct buffer *text)
{
    char path[PATH_MAX];
    Dl_info libc;
    tool_search_list(getenv("LD_LIBRARY_PATH"), add_libraries, text);
    if (dladdr(stdout, &libc) && snprintf(path, sizeof path, "%s", libc.dli_fname) < PATH_MAX)
        tool_search_list(dirname(path), add_libraries, text);
}

bool toolchain_describe(struct blob *description, struct failure *failure)
{
    struct buffer text = {0};
    add_file(&text, "/proc/self/exe");
    for (size_t i = 0; i < LENGTH(own_files); i++)
        add_own_files(&text, own_files[i]);
    for (size_t i = 0; i < LENGTH(tools); i++)
        add_tool(&text, tools[i]);
    add_system_libraries(&text);
    buffer_add_text(&text, processor_identity().text);
    return buffer_finish(&text, description, failure);
}
