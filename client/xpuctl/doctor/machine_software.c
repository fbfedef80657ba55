/* Looks for the libraries and tools that a daemon needs, where a daemon started here would look. */
#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "client/xpuctl/doctor/machine.h"
#include "daemon/tools/tool_search.h"
#include "proto/base/util.h"

#define MAX_LINKER_CACHE_BYTES (16U << 20)
#define LIBRARY_FOLDERS "/usr/lib/x86_64-linux-gnu:/usr/lib64:/usr/lib:/lib64:/lib"
#define LOADER "libze_loader.so.1"
#define SYCL_LOADER_MINOR 20 /* DPC++ 2025.3 works with 1.20, and fails with 1.9 */

enum need {
    NEEDED_ALWAYS,
    NEEDED_FOR_INTEL,
    NEEDED_FOR_NVIDIA,
};

struct software {
    const char *name;
    const char *package; /* the Debian package that has it */
    const char *purpose;
    enum need need;
};

static const struct software libraries[] = {
    {LOADER, "libze1", "Level Zero's loader, for Intel GPUs and the CPU device", NEEDED_ALWAYS},
    {"libze_intel_gpu.so.1",
     "libze-intel-gpu1, or on Debian 12 intel-opencl-icd; Debian 13 has neither, and Intel's own "
     "intel-opencl-icd has no Level Zero driver",
     "for Intel GPUs", NEEDED_FOR_INTEL},
    {"libcuda.so.1", "libcuda1", "for NVIDIA GPUs", NEEDED_FOR_NVIDIA},
    {"libnvidia-ml.so.1", "libnvidia-ml1", "for NVIDIA's sensors", NEEDED_FOR_NVIDIA},
};

static const struct {
    const char *name;
    const char *purpose;
} tools[] = {
    {TOOL_CLANG, "for OpenCL C source"},
    {TOOL_TRANSLATOR, "to read and write SPIR-V"},
    {TOOL_LINKER, "to compile for the CPU device"},
    {TOOL_LIBCLC, "for kernels' maths functions"},
};

static const struct software bubblewrap = {"bwrap", "bubblewrap", "for the sandbox", NEEDED_ALWAYS};

/* Settings under which a user cannot make the sandbox's namespaces. */
static const struct {
    const char *path;
    const char *value;
} sandbox_obstacles[] = {
    {"/proc/sys/user/max_user_namespaces", "0"},
    {"/proc/sys/kernel/unprivileged_userns_clone", "0"},
    {"/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1"},
};

/* ---- Searching ---- */

struct file_search {
    const struct machine *machine;
    const char *name;
    int mode;
    bool library;
    char path[PATH_MAX]; /* where it was found */
};

/* Checks a library's ELF class, because a library for 32-bit programs has the same name. */
static bool is_for_this_word_size(const char *path)
{
    unsigned char start[EI_NIDENT];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool ok = fd >= 0 && read(fd, start, sizeof start) == sizeof start &&
              memcmp(start, ELFMAG, SELFMAG) == 0 &&
              start[EI_CLASS] == (sizeof(void *) == 8 ? ELFCLASS64 : ELFCLASS32);
    close_fd(&fd);
    return ok;
}

static bool find_in_folder(void *data, const char *folder, int length)
{
    struct file_search *search = data;
    if (snprintf(search->path, PATH_MAX, "%.*s/%s", length, folder, search->name) >= PATH_MAX)
        return false;
    struct machine_text whole = machine_path(search->machine, search->path);
    struct stat info;
    return stat(whole.text, &info) == 0 && S_ISREG(info.st_mode) &&
           machine_allows(search->machine, search->path, search->mode) &&
           (!search->library || is_for_this_word_size(whole.text));
}

static bool find_in_list(struct file_search *search, const char *list)
{
    return tool_search_list(list, find_in_folder, search);
}

/* Looks under xpud's own prefix, where a packed build keeps the libraries that it brings. */
static bool find_under_prefix(struct file_search *search, const char *relative)
{
    char folder[PATH_MAX];
    const char *prefix = search->machine->prefix;
    return prefix && snprintf(folder, sizeof folder, "%s/%s", prefix, relative) < PATH_MAX &&
           find_in_folder(search, folder, (int)strlen(folder));
}

/* Every version of the dynamic linker's cache holds whole paths, each with a NUL after it. */
static bool find_in_cache(struct file_search *search, const struct blob *cache)
{
    for (size_t at = 0; at < cache->size; at += strlen((const char *)cache->data + at) + 1) {
        const char *text = (const char *)cache->data + at;
        const char *slash = text[0] == '/' ? strrchr(text, '/') : NULL;
        if (slash && strcmp(slash + 1, search->name) == 0 &&
            find_in_folder(search, text, (int)(slash - text)))
            return true;
    }
    return false;
}

/* ---- The checks ---- */

static bool is_needed(const struct machine *machine, const struct software *software)
{
    if (software->need == NEEDED_FOR_INTEL)
        return machine->has_intel_gpu;
    return software->need == NEEDED_ALWAYS || machine->has_nvidia_gpu;
}

static void report(const struct file_search *search, bool found, const char *check,
                   const struct software *software)
{
    const struct machine *machine = search->machine;
    if (!found) {
        bool needed = is_needed(machine, software);
        findings_add(machine->findings, needed ? RESULT_WARNING : RESULT_INFO, check,
                     "%s is not found (%s)", software->name, software->purpose);
        if (needed)
            findings_advise(machine->findings, "where the daemon runs, install Debian's %s",
                            software->package);
        return;
    }
    /* The file that a library's symbolic link leads to has the version in its name. */
    char real[PATH_MAX];
    bool linked = search->library && realpath(machine_path(machine, search->path).text, real) &&
                  strcmp(basename(real), search->name) != 0;
    findings_add(machine->findings, RESULT_OK, check, "%s%s%s", search->path, linked ? " is " : "",
                 linked ? basename(real) : "");
}

static bool find_in_system(struct file_search *search, const struct blob *cache)
{
    return find_in_cache(search, cache) || find_in_list(search, LIBRARY_FOLDERS);
}

/*
 * Checks the loader that a client would find, which is never that of a packed build. The version is
 * in the name of the file, as in libze_loader.so.1.8.12.
 */
static void check_loader_for_sycl(const struct machine *machine, const struct blob *cache)
{
    static const char start[] = LOADER ".";
    struct file_search search = {machine, LOADER, R_OK, true, ""};
    char real[PATH_MAX];
    if (!(find_in_list(&search, getenv("LD_LIBRARY_PATH")) || find_in_system(&search, cache)) ||
        !realpath(machine_path(machine, search.path).text, real) ||
        strncmp(basename(real), start, strlen(start)) != 0)
        return;
    unsigned long minor = strtoul(basename(real) + strlen(start), NULL, 10);
    if (minor >= SYCL_LOADER_MINOR)
        return;
    struct findings *findings = machine->findings;
    findings_add(findings, RESULT_INFO, "loader",
                 "Level Zero's loader 1.%lu is too old for SYCL programs, which may fail with it",
                 minor);
    findings_advise(findings,
                    "for those, put a loader of 1.%d or later in LD_LIBRARY_PATH, such as "
                    "Debian 13's libze1 or conda-forge's level-zero",
                    SYCL_LOADER_MINOR);
}

static void check_libraries(const struct machine *machine)
{
    struct blob cache = {0};
    struct failure ignored;
    if (!file_read(machine_path(machine, "/etc/ld.so.cache").text, MAX_LINKER_CACHE_BYTES, &cache,
                   &ignored))
        blob_fini(&cache);
    for (size_t i = 0; i < LENGTH(libraries); i++) {
        struct file_search search = {machine, libraries[i].name, R_OK, true, ""};
        bool found = find_in_list(&search, getenv("LD_LIBRARY_PATH")) ||
                     find_under_prefix(&search, "lib") || find_in_system(&search, &cache);
        report(&search, found, "library", &libraries[i]);
    }
    check_loader_for_sycl(machine, &cache);
    blob_fini(&cache);
}

static void check_tools(const struct machine *machine)
{
    for (size_t i = 0; i < LENGTH(tools); i++) {
        struct tool tool = tool_describe(tools[i].name);
        struct software software = {tool.name, tool.package, tools[i].purpose, NEEDED_ALWAYS};
        struct file_search search = {machine, tool.name, tool.access, false, ""};
        bool found = tool_search(&tool, machine->prefix, find_in_folder, &search);
        report(&search, found, "compiler", &software);
    }
}

static void check_sandbox(const struct machine *machine)
{
    const char *folders = getenv("PATH");
    struct file_search search = {machine, bubblewrap.name, X_OK, false, ""};
    bool found = find_under_prefix(&search, "libexec/xpud") ||
                 find_in_list(&search, folders ? folders : "/usr/bin");
    report(&search, found, "sandbox", &bubblewrap);
    for (size_t i = 0; i < LENGTH(sandbox_obstacles); i++) {
        const char *path = sandbox_obstacles[i].path;
        const char *value = sandbox_obstacles[i].value;
        if (strcmp(machine_first_line(machine, path).text, value) != 0)
            continue;
        findings_add(machine->findings, RESULT_WARNING, "sandbox",
                     "%s is %s, which restricts user namespaces", path, value);
        findings_advise(machine->findings, "a daemon that is not root needs them for its sandbox, "
                                           "and without one serves only its own user");
    }
}

void machine_check_software(const struct machine *machine)
{
    check_libraries(machine);
    check_tools(machine);
    check_sandbox(machine);
}
