/* The table of keys and their sections, and the messages for a misplaced or misspelt key. */
#include "daemon/config/schema.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "daemon/config/limit_type.h"
#include "proto/base/util.h"

#define MAX_WORD_BYTES 32
#define MAX_SUGGESTED_EDITS 2

static const char *const section_names[] = {
    [SECTION_ACCESS] = "access", [SECTION_LIMITS] = "limits",   [SECTION_TENANT] = "tenant",
    [SECTION_DAEMON] = "daemon", [SECTION_HISTORY] = "history",
};

/* The rest of the row of a key of [limits]: its type, and its field of `struct limits`. */
#define LIMIT_FIELD(type_name, field)                                              \
    .section = SECTION_LIMITS, .in_tenant = true, .type = &limit_type_##type_name, \
    .offset = offsetof(struct limits, field), .size = sizeof(((struct limits *)0)->field)

static const struct {
    const char *name;
    enum section section;
    bool in_tenant; /* the key is also allowed under [tenant NAME] */
    bool is_list;
    const struct limit_type *type; /* this and the rest are only for the keys of [limits] */
    size_t offset;
    size_t size;
} keys[KEY_COUNT] = {
    [KEY_USERS] = {"users", .section = SECTION_ACCESS, .in_tenant = true, .is_list = true},
    [KEY_ADMINISTRATORS] = {"administrators", .section = SECTION_ACCESS, .is_list = true},
    [KEY_METRICS] = {"metrics", .section = SECTION_ACCESS, .is_list = true},
    [KEY_REFUSED] = {"refused", .section = SECTION_ACCESS, .is_list = true},
    [KEY_MEMORY] = {"memory", LIMIT_FIELD(memory, memory_bytes)},
    [KEY_CLIENTS] = {"clients", LIMIT_FIELD(count, clients)},
    [KEY_QUEUES] = {"queues", LIMIT_FIELD(count, queues)},
    [KEY_MODULES] = {"modules", LIMIT_FIELD(count, modules)},
    [KEY_WORKERS] = {"workers", LIMIT_FIELD(count, workers)},
    [KEY_OWN_WORKER] = {"own_worker", LIMIT_FIELD(switch, own_worker)},
    [KEY_JOB_TIMEOUT] = {"job_timeout", LIMIT_FIELD(timeout, job_timeout_ns)},
    [KEY_DEVICES] = {"devices", LIMIT_FIELD(devices, devices), .is_list = true},
    [KEY_WEIGHT] = {"weight", LIMIT_FIELD(weight, turns.weight)},
    [KEY_MAX_SHARE] = {"max_share", LIMIT_FIELD(share, turns.max_share_percent)},
    [KEY_CLASS] = {"class", LIMIT_FIELD(class, turns.is_urgent)},
    [KEY_KEEP_WARM] = {"keep_warm", .section = SECTION_DAEMON},
    [KEY_DRIVER_TIMEOUT] = {"driver_timeout", .section = SECTION_DAEMON},
    [KEY_SANDBOX] = {"sandbox", .section = SECTION_DAEMON},
    [KEY_ENVIRONMENT] = {"environment", .section = SECTION_DAEMON, .is_list = true},
    [KEY_HOST_MEMORY] = {"host_memory", .section = SECTION_DAEMON},
    [KEY_RESERVE] = {"reserve", .section = SECTION_DAEMON},
    [KEY_MOVE_IDLE_AFTER] = {"move_idle_after", .section = SECTION_DAEMON},
    [KEY_SIZE] = {"size", .section = SECTION_HISTORY},
    [KEY_KEEP_JOBS] = {"keep_jobs", .section = SECTION_HISTORY},
    [KEY_KEEP_PROFILES] = {"keep_profiles", .section = SECTION_HISTORY},
};

const char *schema_key_name(enum key key)
{
    return keys[key].name;
}

bool schema_key_is_list(enum key key)
{
    return keys[key].is_list;
}

bool schema_key_is_limit(enum key key)
{
    return keys[key].section == SECTION_LIMITS;
}

bool schema_read_limit(enum key key, char *text, struct limits *limits, struct failure *failure)
{
    return keys[key].type->read(text, (char *)limits + keys[key].offset, failure);
}

bool schema_copy_limit(enum key key, struct limits *limits, const struct limits *from,
                       struct failure *failure)
{
    void *field = (char *)limits + keys[key].offset;
    const void *source = (const char *)from + keys[key].offset;
    if (keys[key].type->copy)
        return keys[key].type->copy(field, source, failure);
    memcpy(field, source, keys[key].size);
    return true;
}

Xpud__Limit schema_describe_limit(enum key key, const struct limits *limits)
{
    Xpud__Limit limit = XPUD__LIMIT__INIT;
    limit.key = (char *)keys[key].name;
    keys[key].type->describe((const char *)limits + keys[key].offset, &limit);
    return limit;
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
