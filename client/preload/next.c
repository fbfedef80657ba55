#include "client/preload/next.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>

static struct next_functions functions;
static atomic_bool are_found;

/* This runs at start-up because a signal handler, which may call write, must not call dlsym. */
__attribute__((constructor)) static void find_functions(void)
{
#define FIND(name) functions.name = dlsym(RTLD_NEXT, #name);
    NEXT_FUNCTIONS(FIND)
    are_found = true;
}

const struct next_functions *next(void)
{
    /* Another library's constructor may run before ours. */
    if (!are_found)
        find_functions();
    return &functions;
}
