#include "daemon/tools/tool_search.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/util.h"

static const struct tool tools[] = {
    {TOOL_CLANG, WITH_LLVM_VERSION("clang"), "/usr/bin", X_OK},
    {TOOL_TRANSLATOR, WITH_LLVM_VERSION("llvm-spirv"), "/usr/bin", X_OK},
    {TOOL_LINKER, "binutils", "/usr/bin", X_OK},
    {TOOL_LIBCLC, WITH_LLVM_VERSION("libclc"), "/usr/lib/clc", R_OK},
};

struct tool tool_describe(const char *name)
{
    for (size_t i = 0; i < LENGTH(tools); i++) {
        if (strcmp(tools[i].name, name) == 0)
            return tools[i];
    }
    return (struct tool){name, name, "/usr/bin", X_OK};
}

bool tool_search_list(const char *list, folder_fn *has, void *data)
{
    while (list && *list) {
        size_t length = strcspn(list, ":");
        if (length > 0 && length < PATH_MAX && has(data, list, (int)length))
            return true;
        list += length + (list[length] == ':');
    }
    return false;
}

static bool search_packed(const char *prefix, folder_fn *has, void *data)
{
    char folder[PATH_MAX];
    int length = snprintf(folder, sizeof folder, "%s/libexec/xpud/tools", prefix);
    return length < PATH_MAX && has(data, folder, length);
}

bool tool_search(const struct tool *tool, const char *prefix, folder_fn *has, void *data)
{
    const char *only = getenv("XPUD_TOOL_PATH");
    if (only)
        return tool_search_list(only, has, data);
    return (prefix && search_packed(prefix, has, data)) ||
           tool_search_list(getenv("PATH"), has, data) ||
           tool_search_list(tool->system_folder, has, data);
}
