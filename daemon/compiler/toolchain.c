#include "daemon/compiler/toolchain.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/code/buffer.h"
#include "daemon/tools/tool.h"
#include "proto/base/prefix.h"

static void add_file(struct buffer *text, const char *path)
{
    char real[PATH_MAX];
    struct stat file;
    if (realpath(path, real) && stat(real, &file) == 0)
        buffer_printf(text, "%s %lld %lld.%ld\n", real, (long long)file.st_size,
                      (long long)file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
}

static void add_backends(struct buffer *text)
{
    char pattern[PATH_MAX];
    struct failure ignored;
    glob_t files = {0};
    if (prefix_path("lib/xpud/*.so", pattern, &ignored))
        text->failed |= glob(pattern, 0, NULL, &files) == GLOB_NOSPACE;
    for (size_t i = 0; i < files.gl_pathc; i++)
        add_file(text, files.gl_pathv[i]);
    globfree(&files);
}

/* With this variable the dynamic loader prints "NAME => PATH (ADDRESS)" lines, and runs nothing. */
static bool add_libraries(struct buffer *text, const char *program, struct failure *failure)
{
    const char *search_path = getenv("LD_LIBRARY_PATH");
    char search[2 * PATH_MAX];
    snprintf(search, sizeof search, "LD_LIBRARY_PATH=%s", search_path ? search_path : "");
    const struct tool_call call = {
        .argv = (const char *[]){program, NULL},
        .envp = (const char *[]){"LD_TRACE_LOADED_OBJECTS=1", search, NULL},
    };
    struct tool_result result;
    /* A static program does run, and fails for lack of input. */
    bool ok = tool_run(&call, &result, failure) || failure->code != XPUD__CODE__OUT_OF_MEMORY;
    for (struct span rest = span_of(result.output.data, result.output.size); rest.size;) {
        char path[PATH_MAX];
        span_take_field(&rest, " => ");
        struct span library = span_take_until(&rest, " (0x");
        snprintf(path, sizeof path, "%.*s", SPAN_ARGS(library));
        add_file(text, path);
    }
    tool_result_fini(&result);
    return ok;
}

static bool add_tool(struct buffer *text, const char *name, struct failure *failure)
{
    char path[PATH_MAX];
    struct failure missing;
    if (!tool_find(name, path, &missing))
        return true;
    add_file(text, path);
    return tool_describe(name).access != X_OK || add_libraries(text, path, failure);
}

bool toolchain_describe(struct blob *description, struct failure *failure)
{
    struct buffer text = {0};
    add_file(&text, "/proc/self/exe");
    add_backends(&text);
    bool ok = add_tool(&text, TOOL_CLANG, failure) && add_tool(&text, TOOL_TRANSLATOR, failure) &&
              add_tool(&text, TOOL_LIBCLC, failure) && buffer_finish(&text, description, failure);
    buffer_fini(&text);
    return ok;
}
