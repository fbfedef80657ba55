/*
 * The library needs the driver under another name, and only a link can give it one. So a folder of
 * links goes first in LD_LIBRARY_PATH. It is kept, since the program's children may outlive xpuctl.
 *
 * The links to our library lie in a subfolder that the dynamic loader searches, and the linker does
 * not: a program that is built under `xpuctl exec` must link with the real driver.
 */
#include "client/xpuctl/exec/cuda_front.h"

#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "client/cuda/driver/names.h"
#include "client/xpuctl/base/query.h"
#include "daemon/history/hash.h"
#include "proto/base/file.h"
#include "proto/base/prefix.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

#define FRONT_LIBRARY "lib/xpud/libxpud-cuda.so"
#define DRIVER_NAME "libcuda.so.1"
#define LOADERS_SUBFOLDER "glibc-hwcaps/x86-64-v2"

/* What the loader would take apart, or expand, in LD_LIBRARY_PATH. */
#define SPECIAL_CHARACTERS ":;$"

/*
 * Finds the driver as the program would. False if there is none, or our library is in front
 * already. The path keeps the last link, which an upgrade of the driver moves.
 */
static bool find_driver(char path[PATH_MAX])
{
    struct link_map *map;
    char found[PATH_MAX];
    char folder[PATH_MAX];
    void *library = dlopen(DRIVER_NAME, RTLD_LAZY);
    if (!library || dlopen(CUDA_DRIVER_ALIAS, RTLD_LAZY | RTLD_NOLOAD) ||
        dlinfo(library, RTLD_DI_LINKMAP, &map) != 0)
        return false;
    snprintf(found, sizeof found, "%s", map->l_name);
    return realpath(dirname(found), folder) &&
           snprintf(path, PATH_MAX, "%s/" DRIVER_NAME, folder) < PATH_MAX;
}

static bool is_private_folder(const char *path)
{
    struct stat info;
    return lstat(path, &info) == 0 && S_ISDIR(info.st_mode) && info.st_uid == geteuid() &&
           !(info.st_mode & (S_IWGRP | S_IWOTH));
}

/* Under sudo, the cache can be another user's. */
static bool use_cache(char path[PATH_MAX])
{
    struct failure ignored;
    struct stat info;
    const char *cache = getenv("XDG_CACHE_HOME");
    const bool has_cache = cache && cache[0] == '/';
    const char *top = has_cache ? cache : getenv("HOME");
    return top && top[0] == '/' && !strpbrk(top, SPECIAL_CHARACTERS) && stat(top, &info) == 0 &&
           info.st_uid == geteuid() &&
           snprintf(path, PATH_MAX, "%s%s/xpud/cuda", top, has_cache ? "" : "/.cache") <
               PATH_MAX / 2 &&
           file_make_folders(path, &ignored) && is_private_folder(path) && access(path, W_OK) == 0;
}

static bool use_temporary(char path[PATH_MAX], struct failure *failure)
{
    snprintf(path, PATH_MAX, "/tmp/xpud-cuda-%u", geteuid());
    if (mkdir(path, 0700) < 0 && errno != EEXIST)
        return fail_errno(failure, "this user has no cache folder, and cannot make %s", path);
    return is_private_folder(path) ||
           fail(failure, DENIED, "%s is not this user's own folder; set XDG_CACHE_HOME", path);
}

static bool make_link(const char *target, const char *folder, const char *name,
                      struct failure *failure)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return symlink(target, path) == 0 || errno == EEXIST ||
           fail_errno(failure, "cannot make the link %s", path);
}

static bool make_links(const char *driver, char folder[PATH_MAX], struct failure *failure)
{
    char front[PATH_MAX];
    char top[PATH_MAX];
    char subfolder[PATH_MAX];
    if (!prefix_path(FRONT_LIBRARY, front, failure))
        return false;
    if (access(front, R_OK) < 0)
        return fail_errno(failure, "cannot read %s", front);
    if (!use_cache(top) && !use_temporary(top, failure))
        return false;
    snprintf(folder, PATH_MAX, "%s/%016" PRIx64, top,
             hash_add_text(hash_add_text(0, front), driver));
    /* The loader passes over that subfolder on the few processors that are older than it. */
    snprintf(subfolder, sizeof subfolder, "%s/%s", folder,
             __builtin_cpu_supports("sse4.2") ? LOADERS_SUBFOLDER : ".");
    return file_make_folders(subfolder, failure) &&
           make_link(driver, folder, CUDA_DRIVER_ALIAS, failure) &&
           make_link(front, subfolder, DRIVER_NAME, failure) &&
           make_link(front, subfolder, "libcuda.so", failure);
}

static bool pass_library(const char *driver, struct failure *failure)
{
    char folder[PATH_MAX];
    char *list;
    const char *old = getenv("LD_LIBRARY_PATH");
    if (!make_links(driver, folder, failure))
        return false;
    if (asprintf(&list, "%s%s%s", folder, old && old[0] ? ":" : "", old ? old : "") < 0)
        return fail_no_memory(failure);
    bool ok = setenv("LD_LIBRARY_PATH", list, 1) == 0 || fail_no_memory(failure);
    free(list);
    return ok;
}

/* Hides the devices that are not chosen, or else denied. The user's own list yields only to a
 * choice. */
static bool pass_devices(const Xpud__DeviceList *list, const uint32_t *chosen,
                         struct failure *failure)
{
    char *names = NULL;
    size_t size = 0;
    bool hides_any = false;
    FILE *out = open_memstream(&names, &size);
    if (!out)
        return fail_no_memory(failure);
    for (size_t i = 0; i < list->n_devices; i++) {
        const Xpud__Device *device = list->devices[i];
        if (!device->nvidia || device->uuid.len != UUID_BYTES)
            continue;
        if (chosen ? device->index != *chosen : strcmp(device->state, "denied") == 0)
            hides_any = true;
        else
            fprintf(out, "%s%s-%s", ftell(out) ? "," : "",
                    strstr(device->properties->name, " MIG ") ? "MIG" : "GPU",
                    text_uuid(device->uuid.data).text);
    }
    bool ok = fclose(out) == 0 && (!(hides_any || chosen) ||
                                   setenv("CUDA_VISIBLE_DEVICES", names, chosen != NULL) == 0);
    free(names);
    return ok || fail_no_memory(failure);
}

bool cuda_front_pass(const struct cli_options *options, const uint32_t *chosen,
                     struct failure *failure)
{
    Xpud__Empty empty = XPUD__EMPTY__INIT;
    Xpud__Request request = XPUD__REQUEST__INIT;
    request.body_case = XPUD__REQUEST__BODY_LIST_DEVICES;
    request.list_devices = &empty;
    Xpud__Reply *reply = query_ask_once(options, &request, XPUD__REPLY__BODY_DEVICES, failure);
    if (!reply)
        return false;
    bool has_nvidia = false;
    for (size_t i = 0; i < reply->devices->n_devices; i++)
        has_nvidia |= reply->devices->devices[i]->nvidia != NULL;
    char driver[PATH_MAX];
    bool ok =
        !has_nvidia || (pass_devices(reply->devices, chosen, failure) &&
                        (!find_driver(driver) || pass_library(driver, failure)) &&
                        (!options->given[OPTION_PROFILE] ||
                         setenv(CUDA_TIMING_VARIABLE, "1", 1) == 0 || fail_no_memory(failure)));
    message_free(reply);
    return ok;
}
