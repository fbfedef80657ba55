/* The table of keys and their sections, and the messages for a misplaced or misspelt key. */
#include "daemon/config/schema.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "proto/base/util.h"

#define MAX_WORD_BYTES 32
#define MAX_SUGGESTED_EDITS 2

static const char *const section_names[] = {
    [SECTION_ACCESS] = "access", [SECTION_LIMITS] = "limits",   [SECTION_TENANT] = "tenant",
    [SECTION_DAEMON] = "daemon", [SECTION_HISTORY] = "history",
};

static const struct {
    const char *name;
    enum section section;
    bool in_tenant; /* the key is also allowed under [tenant NAME] */
    bool is_list;
} keys[KEY_COUNT] = {
    [KEY_USERS] = {"users", SECTION_ACCESS, true, true},
    [KEY_ADMINISTRATORS] = {"administrators", SECTION_ACCESS, false, true},
    [KEY_METRICS] = {"metrics", SECTION_ACCESS, false, true},
    [KEY_MEMORY] = {"memory", SECTION_LIMITS, true, false},
    [KEY_CLIENTS] = {"clients", SECTION_LIMITS, true, false},
    [KEY_QUEUES] = {"queues", SECTION_LIMITS, true, false},
    [KEY_MODULES] = {"modules", SECTION_LIMITS, true, false},
    [KEY_WORKERS] = {"workers", SECTION_LIMITS, true, false},
    [KEY_JOB_TIMEOUT] = {"job_timeout", SECTION_LIMITS, true, false},
    [KEY_DEVICES] = {"devices", SECTION_LIMITS, true, true},
    [KEY_WEIGHT] = {"weight", SECTION_LIMITS, true, false},
    [KEY_MAX_SHARE] = {"max_share", SECTION_LIMITS, true, false},
    [KEY_CLASS] = {"class", SECTION_LIMITS, true, false},
    [KEY_KEEP_WARM] = {"keep_warm", SECTION_DAEMON, false, false},
    [KEY_DRIVER_TIMEOUT] = {"driver_timeout", SECTION_DAEMON, false, false},
    [KEY_SANDBOX] = {"sandbox", SECTION_DAEMON, false, false},
    [KEY_ENVIRONMENT] = {"environment", SECTION_DAEMON, false, true},
    [KEY_HOST_MEMORY] = {"host_memory", SECTION_DAEMON, false, false},
    [KEY_RESERVE] = {"reserve", SECTION_DAEMON, false, false},
    [KEY_SIZE] = {"size", SECTION_HISTORY, false, false},
    [KEY_KEEP_JOBS] = {"keep_jobs", SECTION_HISTORY, false, false},
    [KEY_KEEP_PROFILES] = {"keep_profiles", SECTION_HISTORY, false, false},
};

const char *schema_key_name(enum key key)
{
    return keys[key].name;
}

bool schema_key_is_list(enum key key)
{
    return keys[key].is_list;
}

/* Returns the Levenshtein distance from `word`, in any letter case, to the key's `name`. */
static size_t edit_distance(const char *word, const char *name)
{
    size_t length = strlen(name);
    if (strlen(word) > MAX_WORD_BYTES || length > MAX_WORD_BYTES)
        return SIZE_MAX;
    size_t row[MAX_WORD_BYTES + 1];
    for (size_t i = 0; i < LENGTH(row); i++)
        row[i] = i;
    for (; *word; word++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            size_t replaced = diagonal + (tolower((unsigned char)*word) != name[i - 1]);
            size_t shifted = MIN(row[i], row[i - 1]) + 1;
            diagonal = row[i];
            row[i] = MIN(replaced, shifted);
        }
    }
    return row[length];
}

bool schema_find_section(const char *word, enum section *section, struct failure *failure)
{
    for (*section = SECTION_ACCESS; *section < LENGTH(section_names); ++*section) {
        if (strcasecmp(word, section_names[*section]) == 0)
            return true;
    }
    return fail(failure, INVALID_ARGUMENT,
                "unknown section [%.100s]; there are [access], [limits], [tenant NAME], [daemon] "
                "and [history]",
                word);
}

static bool key_is_allowed_in(enum key key, enum section section)
{
    return keys[key].section == section || (section == SECTION_TENANT && keys[key].in_tenant);
}

static bool refuse_unknown_key(enum section section, const char *word, struct failure *failure)
{
    const char *nearest = NULL;
    size_t least = MAX_SUGGESTED_EDITS + 1;
    char known[KEY_COUNT * (MAX_WORD_BYTES + 2)] = "";
    size_t used = 0;
    for (enum key key = 0; key < KEY_COUNT; key++) {
        if (section != SECTION_NONE && !key_is_allowed_in(key, section))
            continue;
        used += (size_t)snprintf(known + used, sizeof known - used, "%s%s", used ? ", " : "",
                                 keys[key].name);
        size_t distance = edit_distance(word, keys[key].name);
        if (distance < least) {
            least = distance;
            nearest = keys[key].name;
        }
    }
    if (nearest)
        return fail(failure, INVALID_ARGUMENT, "unknown key '%s'; did you mean %s?", word, nearest);
    return fail(failure, INVALID_ARGUMENT, "unknown key '%.100s'; the keys here are %s", word,
                known);
}

bool schema_find_key(enum section section, const char *word, enum key *key, struct failure *failure)
{
    for (*key = 0; *key < KEY_COUNT; ++*key) {
        if (strcasecmp(word, keys[*key].name) != 0)
            continue;
        return key_is_allowed_in(*key, section) ||
               fail(failure, INVALID_ARGUMENT, "%s belongs under [%s]%s", keys[*key].name,
                    section_names[keys[*key].section],
                    keys[*key].in_tenant ? " or [tenant NAME]" : "");
    }
    return refuse_unknown_key(section, word, failure);
}
