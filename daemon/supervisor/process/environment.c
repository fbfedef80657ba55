#include "daemon/supervisor/process/environment.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/util.h"

#define INTEL_DEBUG_SWITCH "NEOReadDebugKeys"

/* docs/daemon.md lists these. */
static const char *const needed[] = {
    /* The system's. */
    "PATH", "TMPDIR", "TZ", "LANG", "LANGUAGE", "LC_*", "LOCPATH", "LD_*", "GLIBC_TUNABLES",
    "MALLOC_*",
    /* NVIDIA's. */
    "CUDA_*", "NVIDIA_*", "NVML_*", "__NV_*",
    /* Level Zero's and Intel's. */
    "ZE_*", "ZEL_*", "ZES_*", "ZET_*", "ZEX_*", "NEO_*", "IGC_*",
    /* Ours. */
    "XPUD_*",
    /* For sanitizers and coverage. */
    "ASAN_*", "LSAN_*", "TSAN_*", "UBSAN_*", "GCOV_*"};

/* A vendor's prefix also covers its web services, as in NVIDIA_API_KEY. */
static const char *const signs_of_secrets[] = {"KEY", "TOKEN", "SECRET", "PASSW", "CREDENTIAL"};

/* What the service manager tells the supervisor alone. No setting passes these on. */
static const char *const managers[] = {"NOTIFY_SOCKET", "WATCHDOG_*", "LISTEN_*", "JOURNAL_STREAM",
                                       "CREDENTIALS_DIRECTORY"};

static const char *const client_libraries[] = {"libze_xpud.so", "libxpud-preload.so"};

static struct config *const *followed_config;

/* Tests a name in a list of libraries. It may be a symbolic link of any name. */
static bool is_client_library(const char *name)
{
    char real[PATH_MAX];
    const char *file = basename(realpath(name, real) ? real : name);
    for (size_t i = 0; i < LENGTH(client_libraries); i++) {
        if (strncmp(file, client_libraries[i], strlen(client_libraries[i])) == 0)
            return true;
    }
    return false;
}

/* Unsets a list that ends up empty, since an empty list of drivers would hide the machine's own. */
static bool drop_from_list(const char *variable, const char *separators, struct failure *failure)
{
    const char *value = getenv(variable);
    if (!value)
        return true;
    char *list = strdup(value);
    char *kept = calloc(strlen(value) + 1, 1);
    bool ok = list && kept;
    bool dropped = false;
    char *end = kept;
    for (char *rest = list, *name; ok && (name = strsep(&rest, separators));) {
        if (is_client_library(name)) {
            dropped = true;
        } else if (name[0]) {
            if (end > kept)
                *end++ = separators[0];
            end = stpcpy(end, name);
        }
    }
    if (dropped)
        ok = (kept[0] ? setenv(variable, kept, 1) : unsetenv(variable)) == 0;
    free(list);
    free(kept);
    return ok || fail_no_memory(failure);
}

bool environment_drop_client_libraries(struct failure *failure)
{
    return drop_from_list("ZE_ENABLE_ALT_DRIVERS", ",", failure) &&
           drop_from_list("LD_PRELOAD", ": ", failure);
}

void environment_follow(struct config *const *config)
{
    followed_config = config;
}

static bool matches_any(const char *const *patterns, size_t count, const char *variable)
{
    for (size_t i = 0; i < count; i++) {
        if (variable_matches(patterns[i], variable))
            return true;
    }
    return false;
}

static bool is_named_like_a_secret(const char *variable)
{
    for (size_t i = 0; i < LENGTH(signs_of_secrets); i++) {
        const char *sign = strstr(variable, signs_of_secrets[i]);
        if (sign && sign < strchrnul(variable, '='))
            return true;
    }
    return false;
}

/* Intel's driver has hundreds of debug keys, which share only their spelling: EnableBlitterCopy. */
static bool is_intel_debug_key(const char *variable)
{
    size_t length = strcspn(variable, "=");
    return getenv(INTEL_DEBUG_SWITCH) && isupper((unsigned char)variable[0]) &&
           strcspn(variable, "abcdefghijklmnopqrstuvwxyz") < length;
}

static bool is_passed_on(const char *variable)
{
    if (matches_any(managers, LENGTH(managers), variable))
        return false;
    if (followed_config && variable_set_contains(&(*followed_config)->environment, variable))
        return true;
    return (matches_any(needed, LENGTH(needed), variable) || is_intel_debug_key(variable)) &&
           !is_named_like_a_secret(variable);
}

char **environment_for_child(struct failure *failure)
{
    size_t count = 0;
    while (environ[count])
        count++;
    char **chosen = calloc(count + 1, sizeof *chosen);
    if (!chosen) {
        fail_no_memory(failure);
        return NULL;
    }
    for (size_t i = 0, used = 0; i < count; i++) {
        if (is_passed_on(environ[i]))
            chosen[used++] = environ[i];
    }
    return chosen;
}
