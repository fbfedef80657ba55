#include "tests/bench/bench.h"

#include <ftw.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xpud.h>

#include "proto/prefix.h"
#include "proto/text.h"
#include "proto/util.h"

static bool set_variable(const char *name, const char *value, struct failure *failure)
{
    return setenv(name, value, 1) == 0 || fail_errno(failure, "cannot set %s", name);
}

/* Gives the direct side the driver that the daemon uses, and caches that end with the run. */
static bool set_environment(const struct bench *bench, bool is_gpu, struct failure *failure)
{
    char driver[PATH_MAX];
    if (!set_variable("XDG_CACHE_HOME", bench->folder, failure) ||
        !set_variable("CUDA_CACHE_PATH", bench->folder, failure))
        return false;
    return is_gpu || (prefix_path("lib/xpud/libze_xpud_cpu.so", driver, failure) &&
                      set_variable("ZE_ENABLE_ALT_DRIVERS", driver, failure));
}

static bool choose_device(struct bench *bench, const char *selector, struct failure *failure)
{
    xpud_connection *connection;
    uint32_t index;
    const xpud_device_info *info;
    bool chosen;
    if (xpud_connect(bench->target.socket, &connection) != XPUD_OK ||
        xpud_device_find(connection, selector, &index) != XPUD_OK ||
        xpud_device_get_info(connection, index, &info) != XPUD_OK) {
        chosen = fail(failure, NO_DEVICE, "%s", xpud_last_error());
    } else {
        memcpy(bench->target.uuid, info->uuid.bytes, UUID_BYTES);
        text_copy(bench->device_name, sizeof bench->device_name, info->name);
        bench->direct = side_find(info->backend, failure);
        chosen = bench->direct && set_environment(bench, info->is_gpu, failure);
    }
    xpud_disconnect(connection);
    return chosen;
}

bool bench_init(struct bench *bench, const char *device, struct failure *failure)
{
    /* Short, because a socket's path has to fit in 108 bytes. */
    char folder[sizeof bench->folder] = "/tmp/xpud-bench-XXXXXX";
    if (!mkdtemp(folder))
        return fail_errno(failure, "cannot create a folder in /tmp");
    memcpy(bench->folder, folder, sizeof folder);
    return target_init(&bench->target, folder, failure) &&
           daemon_start(&bench->daemon, bench->target.socket, folder, failure) &&
           choose_device(bench, device, failure) && side_xpud.prepare(&bench->target, failure) &&
           bench->direct->prepare(&bench->target, failure);
}

static int remove_entry(const char *path, UNUSED const struct stat *info, UNUSED int type,
                        UNUSED struct FTW *walk)
{
    return remove(path);
}

void bench_fini(struct bench *bench)
{
    for (size_t i = 0; i < LENGTH(bench->sessions); i++) {
        if (bench->sessions[i])
            bench->sessions[i]->side->close(bench->sessions[i]);
    }
    daemon_stop(&bench->daemon);
    if (bench->folder[0])
        nftw(bench->folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const struct side *bench_side(const struct bench *bench, enum contender contender)
{
    return contender == CONTENDER_XPUD ? &side_xpud : bench->direct;
}

struct session *bench_session(struct bench *bench, enum contender contender,
                              struct failure *failure)
{
    struct session **session = &bench->sessions[contender != CONTENDER_XPUD];
    if (!*session)
        *session = bench_side(bench, contender)->open(&bench->target, SIDE_MAX_PENDING, failure);
    return *session;
}

static int compare(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

double quantile(double *values, size_t count, double fraction)
{
    qsort(values, count, sizeof *values, compare);
    size_t rank = (size_t)ceil(fraction * (double)count);
    return values[MAX(rank, 1) - 1];
}
