#include "tests/bench/bench.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "proto/base/file.h"
#include "proto/base/prefix.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

void *shared_new(size_t size, struct failure *failure)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory != MAP_FAILED)
        return memory;
    fail_errno(failure, "cannot map memory");
    return NULL;
}

static bool set_variable(const char *name, const char *value, struct failure *failure)
{
    return setenv(name, value, 1) == 0 || fail_errno(failure, "cannot set %s", name);
}

/* The drivers' caches end with the run. */
bool bench_choose_driver(const struct bench *bench, struct failure *failure)
{
    char driver[PATH_MAX];
    if (!set_variable("XDG_CACHE_HOME", bench->target->folder, failure) ||
        !set_variable("CUDA_CACHE_PATH", bench->target->folder, failure))
        return false;
    return bench->target->is_gpu || (prefix_path("lib/xpud/libze_xpud_cpu.so", driver, failure) &&
                                     set_variable("ZE_ENABLE_ALT_DRIVERS", driver, failure));
}

static void describe_device(struct bench *bench, const xpud_device_info *info)
{
    struct target *target = bench->target;
    const xpud_device_properties *device = info->properties;
    text_copy(bench->device_name, sizeof bench->device_name, info->name);
    text_copy(target->backend, sizeof target->backend, info->backend);
    memcpy(target->uuid, info->uuid.bytes, UUID_BYTES);
    target->is_gpu = info->is_gpu;
    target->resident_items = info->is_gpu ? device->gpu_eu_count * device->gpu_hw_threads_per_eu *
                                                device->gpu_eu_simd_width
                                          : device->max_compute_units;
    enum scale scale = info->is_gpu ? SCALE_GPU : SCALE_CPU;
    for (size_t i = 0; i < SIZE_COUNT; i++)
        bench->sizes[i] = size_infos[i].values[bench->quick ? SCALE_QUICK : scale];
}

static bool choose_device(struct bench *bench, const char *selector, struct failure *failure)
{
    xpud_connection *connection = NULL;
    uint32_t index;
    const xpud_device_info *info;
    if (target_connect(bench->target, false, &connection, failure) &&
        xpud_check(xpud_device_find(connection, selector, &index), failure) &&
        xpud_check(xpud_device_get_info(connection, index, &info), failure)) {
        describe_device(bench, info);
        bench->direct = side_find(info->backend, failure);
    }
    xpud_disconnect(connection);
    return bench->direct != NULL;
}

/* In /tmp, because a socket's path has to fit in 108 bytes. The second user must reach it. */
static bool make_folder(struct target *target, struct failure *failure)
{
    char folder[sizeof target->folder] = "/tmp/xpud-bench-XXXXXX";
    if (!mkdtemp(folder))
        return fail_errno(failure, "cannot create a folder in /tmp");
    memcpy(target->folder, folder, sizeof folder);
    snprintf(target->socket, sizeof target->socket, "%s/xpud.sock", folder);
    snprintf(target->image, sizeof target->image, "%s/kernels.image", folder);
    return geteuid() != 0 || chmod(folder, 0711) == 0 ||
           fail_errno(failure, "cannot change the mode of %s", folder);
}

bool bench_init(struct bench *bench, const char *device, struct failure *failure)
{
    struct target *target = shared_new(sizeof *target, failure);
    bench->target = target;
    return target && make_folder(target, failure) &&
           prefix_path("tests/bench/kernels.xpb", target->bundle, failure) &&
           mps_choose(target, false, failure) &&
           daemon_start(&bench->daemon, target->socket, target->folder, failure) &&
           choose_device(bench, device, failure);
}

void bench_fini(struct bench *bench)
{
    if (!bench->target)
        return;
    mps_stop(&bench->mps, bench->target);
    daemon_stop(&bench->daemon);
    if (bench->target->folder[0])
        file_remove_tree(bench->target->folder);
    munmap(bench->target, sizeof *bench->target);
}
