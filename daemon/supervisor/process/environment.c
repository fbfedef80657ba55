#include "daemon/supervisor/process/environment.h"

#include <ctype.h>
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

static struct config *const *followed_config;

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
