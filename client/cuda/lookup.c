/*
 * cuGetProcAddress, through which NVIDIA's runtime and libraries find the driver's entry points.
 *
 * The driver chooses the entry point for a name, a version and a kind of default stream. We only
 * exchange the address that it gives, if that is one of those that we replace. So a later version
 * of a call, whose parameters we do not know, goes straight to the driver.
 */
#include <string.h>

#include "client/cuda/driver/driver.h"
#include "proto/base/util.h"

#define THEIRS_AND_OURS(name, ...) {&driver.name, (void *)(name)},

static const struct {
    const void *member;
    void *ours;
} replacements[] = {CU_REPLACED(THEIRS_AND_OURS)};

static enum cu_result replace(enum cu_result result, void **entry)
{
    for (size_t i = 0; result == CU_OK && entry && i < LENGTH(replacements); i++) {
        if (memcmp(replacements[i].member, entry, sizeof *entry) == 0) {
            *entry = replacements[i].ours;
            break;
        }
    }
    return result;
}

enum cu_result cuGetProcAddress(const char *name, void **entry, int version, uint64_t flags)
{
    return replace(driver.cuGetProcAddress(name, entry, version, flags), entry);
}

enum cu_result cuGetProcAddress_v2(const char *name, void **entry, int version, uint64_t flags,
                                   int *found)
{
    return replace(driver.cuGetProcAddress_v2(name, entry, version, flags, found), entry);
}
