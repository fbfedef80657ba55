#include "daemon/cpu_driver/program.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "daemon/code/buffer.h"
#include "daemon/cpu_code/native.h"
#include "proto/base/util.h"

/* Kernels call these for what the processor has no instruction for, such as fmod. */
static void load_helper_libraries(void)
{
    dlopen(LIBM_SO, RTLD_LAZY | RTLD_GLOBAL);
    dlopen(LIBGCC_S_SO, RTLD_LAZY | RTLD_GLOBAL);
}

/*
 * The dynamic loader takes a path that it has seen for the same library, and descriptors' numbers
 * come again. So each load spells the path differently, with a "/" or a "/." for each bit of a
 * count.
 */
static void *open_library(int fd)
{
    static _Atomic uint64_t load_count;
    char path[256];
    char *end = stpcpy(path, "/proc/self/fd");
    for (uint64_t bits = atomic_fetch_add(&load_count, 1); bits; bits >>= 1)
        end = stpcpy(end, bits & 1 ? "/." : "/");
    snprintf(end, sizeof path - (size_t)(end - path), "/%d", fd);
    return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

bool program_load(struct program *program, const uint8_t *native, size_t size,
                  struct failure *failure)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_helper_libraries);
    struct span object;
    if (!blob_copy(native, size, &program->native, failure) ||
        !native_unwrap(&program->native, &object, failure))
        return false;
    int fd = memfd_new("xpud-kernels", failure);
    bool written = fd >= 0 && file_write_fd(fd, object.start, object.size, failure);
    program->library = written ? open_library(fd) : NULL;
    close_fd(&fd);
    if (!written)
        return false;
    program->code = program->library ? dlsym(program->library, MODULE_CODE_SYMBOL) : NULL;
    return program->code || fail(failure, BUILD_FAILED, "cannot load the code: %s", dlerror());
}

void program_fini(struct program *program)
{
    if (program->library)
        dlclose(program->library);
    blob_fini(&program->native);
}

const struct kernel_code *program_find_kernel(const struct program *program, const char *name)
{
    for (uint64_t i = 0; i < program->code->kernel_count; i++) {
        if (strcmp(program->code->kernels[i].name, name) == 0)
            return &program->code->kernels[i];
    }
    return NULL;
}
