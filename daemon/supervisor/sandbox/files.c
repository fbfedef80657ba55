#include "daemon/supervisor/sandbox/files.h"

#include <ctype.h>
#include <dirent.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "daemon/tools/tool.h"
#include "proto/base/prefix.h"
#include "proto/base/util.h"

#define LOADER_CACHE "/etc/ld.so.cache"
#define LOADER_CACHE_LIMIT_BYTES (64U << 20)

static const char *const system_files[] = {
    "/bin",       "/lib",         "/lib64",     "/usr/bin",          "/usr/lib",
    "/usr/lib64", "/usr/libexec", LOADER_CACHE, "/etc/alternatives",
};

static const char *const prefix_files[] = {
    "lib/xpud",
    "libexec/xpud",
    "share/xpud",
};

static const char *const plain_devices[] = {"/dev/null", "/dev/zero", "/dev/full", "/dev/random",
                                            "/dev/urandom"};

/* Not all of /sys: what is mounted there later, as debugfs is on demand, would be writable. */
static const char *const gpu_sysfs[] = {"/sys/bus", "/sys/class", "/sys/dev", "/sys/devices",
                                        "/sys/module"};

static const struct {
    const char *driver;
    const char *pattern;
} gpu_devices[] = {
    {"cuda", "/dev/nvidia*"},
    {"level_zero", "/dev/dri/renderD*"},
    {"level_zero", "/dev/dri/by-path/*-render"},
};

static void add_all(struct view *view, enum view_kind kind, const char *const *paths, size_t count)
{
    for (size_t i = 0; i < count; i++)
        view_add(view, kind, paths[i]);
}

/* With its folder, where the libraries that it needs often are. A bare name is the loader's. */
static void add_library(struct view *view, const char *path)
{
    char folder[PATH_MAX];
    if (strchr(path, '/') && view_add(view, VIEW_READ, path) && realpath(path, folder))
        view_add(view, VIEW_READ, dirname(folder));
}

static void add_folder(struct view *view, const char *path)
{
    view_add(view, VIEW_READ, path);
}

static void add_variable(struct view *view, const char *name, const char *separators,
                         void (*add)(struct view *view, const char *path))
{
    for (const char *list = getenv(name); list && *list;) {
        char path[PATH_MAX];
        size_t length = strcspn(list, separators);
        if (length < sizeof path) {
            snprintf(path, sizeof path, "%.*s", (int)length, list);
            add(view, path);
        }
        list += length + (list[length] != '\0');
    }
}

/* Every version of the cache's format holds each library's path as a C string. */
static void add_loader_folders(struct view *view)
{
    struct blob cache;
    struct failure failure;
    if (!file_read(LOADER_CACHE, LOADER_CACHE_LIMIT_BYTES, &cache, &failure)) {
        view->incomplete |= failure.code == XPUD__CODE__OUT_OF_MEMORY;
        return;
    }
    const char *previous = "";
    for (size_t offset = 0; offset < cache.size;) {
        char *text = (char *)cache.data + offset;
        offset += strlen(text) + 1;
        if (text[0] != '/' || !strstr(text, ".so"))
            continue;
        const char *folder = dirname(text);
        if (strcmp(folder, previous) != 0)
            view_add(view, VIEW_READ, folder);
        previous = folder;
    }
    blob_fini(&cache);
}

/* An LLVM outside the system's folders has its libraries and headers in ../lib. */
static void add_tool(struct view *view, const char *name)
{
    char path[PATH_MAX];
    char real[PATH_MAX];
    struct failure ignored;
    if (!tool_find(name, path, &ignored) || !view_add(view, VIEW_READ, path) ||
        !realpath(path, real))
        return;
    snprintf(path, sizeof path, "%s/../lib/clang", dirname(real));
    if (access(path, F_OK) == 0)
        view_add(view, VIEW_READ, dirname(path));
}

static bool add_from_prefix(struct view *view, const char *relative)
{
    char path[PATH_MAX];
    struct failure ignored;
    return prefix_path(relative, path, &ignored) && view_add(view, VIEW_READ, path);
}

void sandbox_files_add_software(struct view *view)
{
    add_all(view, VIEW_READ, system_files, LENGTH(system_files));
    for (size_t i = 0; i < LENGTH(prefix_files); i++)
        add_from_prefix(view, prefix_files[i]);
    /* A packed build has its libraries there. Another prefix, as ~/.local, has other things. */
    if (add_from_prefix(view, PACKED_BWRAP))
        add_from_prefix(view, "lib");
    add_loader_folders(view);
    add_variable(view, "LD_LIBRARY_PATH", ":;", add_folder);
    add_variable(view, "XPUD_TOOL_PATH", ":", add_folder);
    add_variable(view, "LD_PRELOAD", ": ", add_folder);
    add_variable(view, "ZE_ENABLE_ALT_DRIVERS", ",", add_library);
    add_tool(view, TOOL_CLANG);
    add_tool(view, TOOL_TRANSLATOR);
    add_tool(view, TOOL_LINKER);
    add_tool(view, TOOL_LIBCLC);
}

void sandbox_files_add_machine(struct view *view, const struct driver *driver)
{
    add_all(view, VIEW_DEVICE, plain_devices, LENGTH(plain_devices));
    view_add(view, VIEW_READ, "/sys/devices/system");
    for (size_t i = 0; driver && i < LENGTH(gpu_devices); i++) {
        if (strcmp(driver->name, gpu_devices[i].driver) == 0) {
            view_add_matches(view, VIEW_DEVICE, gpu_devices[i].pattern);
            add_all(view, VIEW_READ, gpu_sysfs, LENGTH(gpu_sysfs));
        }
    }
}

static void cover_proc_entry(struct sandbox_command *command, const char *name)
{
    char path[PATH_MAX];
    struct stat info;
    snprintf(path, sizeof path, "/proc/%s", name);
    if (isdigit((unsigned char)name[0]) || name[0] == '.' || lstat(path, &info) != 0)
        return;
    if (S_ISREG(info.st_mode) && !(info.st_mode & S_IROTH))
        command_add(command, "--ro-bind", "/dev/null", path, NULL);
    else if (S_ISDIR(info.st_mode) || (S_ISREG(info.st_mode) && (info.st_mode & S_IWUSR)))
        command_add(command, "--ro-bind", path, path, NULL);
}

void sandbox_files_cover_proc(struct sandbox_command *command)
{
    DIR *proc = opendir("/proc");
    if (!proc) {
        command->incomplete = true;
        return;
    }
    for (const struct dirent *entry; (entry = readdir(proc));)
        cover_proc_entry(command, entry->d_name);
    closedir(proc);

    /* The host mounts this on demand, and that mount would arrive here writable. */
    const char *formats = "/proc/sys/fs/binfmt_misc";
    if (access(formats, F_OK) == 0)
        command_add(command, "--tmpfs", formats, "--remount-ro", formats, NULL);
}
