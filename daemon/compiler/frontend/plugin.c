#include "daemon/compiler/frontend/plugin.h"

#include <dlfcn.h>

#include "daemon/tools/tool_search.h"
#include "proto/base/prefix.h"
#include "proto/base/thread.h"
#include "proto/base/util.h"

static struct {
    pthread_t thread;
    bool loading; /* until the thread is joined, the fields below are its own */
    bool tried;
    const struct codegen *codegen;
    struct failure failure;
} plugin;

static void *load(UNUSED void *data)
{
    char path[PATH_MAX];
    plugin.tried = true;
    if (!prefix_path(CODEGEN_PLUGIN, path, &plugin.failure))
        return NULL;
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    plugin.codegen = library ? dlsym(library, "xpud_codegen") : NULL;
    if (!plugin.codegen)
        fail(&plugin.failure, UNSUPPORTED,
             "cannot load the code generator, which needs Debian's package libllvm" QUOTED_VALUE(
                 LLVM_VERSION) ": %s",
             dlerror());
    return NULL;
}

void plugin_preload(void)
{
    struct failure ignored;
    if (!plugin.loading && !plugin.tried)
        plugin.loading = thread_start(&plugin.thread, "load-llvm", load, NULL, &ignored);
}

void plugin_wait(void)
{
    if (plugin.loading)
        pthread_join(plugin.thread, NULL);
    plugin.loading = false;
}

const struct codegen *plugin_get(struct failure *failure)
{
    plugin_wait();
    if (!plugin.tried)
        load(NULL);
    if (!plugin.codegen)
        *failure = plugin.failure;
    return plugin.codegen;
}
