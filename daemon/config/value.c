/* Parses sizes, counts, durations and keywords. An ambiguous value, such as 0, is refused. */
#include "daemon/config/value.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "proto/base/text.h"
#include "proto/base/util.h"

/* The longest duration allowed, so that adding one to a clock's time cannot overflow. */
#define MAX_DURATION_DAYS 3650

#define LEAST_HISTORY_BYTES (16U << 20)
#define MAX_WEIGHT 10000

static bool is_off(const char *text)
{
    return strcasecmp(text, "off") == 0 || strcasecmp(text, "none") == 0;
}

static bool read_unlimited(const char *text, uint64_t *value)
{
    *value = CONFIG_UNLIMITED;
    return is_off(text) || strcasecmp(text, "unlimited") == 0 || strcasecmp(text, "infinity") == 0;
}

static bool refuse_number(const char *text, const char *expected, struct failure *failure)
{
    if (!text[0])
        return fail(failure, INVALID_ARGUMENT, "the value is missing; write %s, or unlimited",
                    expected);
    return fail(failure, INVALID_ARGUMENT, "'%.100s' is not %s, or unlimited%s", text, expected,
                strchr(text, ',') ? "; a number has no commas, and a fraction takes a point" : "");
}

static bool refuse_zero(struct failure *failure)
{
    return fail(failure, INVALID_ARGUMENT,
                "0 could mean nothing or no limit; write unlimited, or a value above 0");
}

bool value_is_digits(const char *text)
{
    return text[0] && !text[strspn(text, "0123456789")];
}

bool value_parse_number(const char *text, uint32_t *number)
{
    if (!value_is_digits(text))
        return false;
    unsigned long long value = strtoull(text, NULL, 10);
    *number = (uint32_t)value;
    return value <= UINT32_MAX;
}

static bool refuse_off(const char *text, struct failure *failure)
{
    return fail(failure, INVALID_ARGUMENT,
                "'%s' could mean nothing or no limit; write unlimited, or a value above 0", text);
}

static bool read_size(const char *text, uint64_t *bytes, struct failure *failure)
{
    if (read_unlimited(text, bytes))
        return true;
    if (!text_parse_bytes(text, bytes))
        return refuse_number(text, "a size such as 512M or 1.5G", failure);
    return *bytes > 0 || refuse_zero(failure);
}

bool value_read_history_size(const char *text, uint64_t *bytes, struct failure *failure)
{
    if (is_off(text))
        return refuse_off(text, failure);
    if (!read_size(text, bytes, failure))
        return false;
    return *bytes >= LEAST_HISTORY_BYTES ||
           fail(failure, INVALID_ARGUMENT, "'%.100s' is %s, and the history needs at least %s",
                text, text_bytes(*bytes).text, text_bytes(LEAST_HISTORY_BYTES).text);
}

static bool read_percent(const char *text, double *percent, struct failure *failure)
{
    char *end;
    *percent = strtod(text, &end);
    bool is_plain = end > text && end == text + strspn(text, "0123456789.");
    if (!is_plain || strcmp(end + strspn(end, " \t"), "%") != 0)
        return fail(failure, INVALID_ARGUMENT,
                    "'%.100s' is not a percentage such as 50%% or 12.5%%", text);
    return *percent <= 100 || fail(failure, INVALID_ARGUMENT, "'%.100s' is over 100%%", text);
}

bool value_read_reserve(const char *text, uint64_t *bytes, double *percent, struct failure *failure)
{
    *bytes = 0;
    *percent = 0;
    if (strchr(text, '%'))
        return read_percent(text, percent, failure);
    if (!text_parse_bytes(text, bytes))
        return fail(failure, INVALID_ARGUMENT,
                    "'%.100s' is not auto, 0, a size such as 2G, or a percentage", text);
    return *bytes == 0 || value_read_memory(text, bytes, percent, failure);
}

bool value_read_memory(const char *text, uint64_t *bytes, double *percent, struct failure *failure)
{
    *bytes = CONFIG_UNLIMITED;
    *percent = 0;
    if (strchr(text, '%'))
        return read_percent(text, percent, failure) && (*percent > 0 || refuse_zero(failure));
    if (!read_size(text, bytes, failure))
        return false;
    if (*bytes < SLAB_UNIT_BYTES)
        return fail(failure, INVALID_ARGUMENT,
                    "'%.100s' is %s, and no allocation takes less than %s; give a unit, as in 8G",
                    text, text_bytes(*bytes).text, text_bytes(SLAB_UNIT_BYTES).text);
    return true;
}

bool value_read_count(const char *text, uint64_t *count, struct failure *failure)
{
    uint32_t number;
    if (read_unlimited(text, count))
        return true;
    if (!value_parse_number(text, &number))
        return refuse_number(text, "a whole number from 1 to 4294967295", failure);
    *count = number;
    return number > 0 || refuse_zero(failure);
}

bool value_read_weight(const char *text, uint32_t *weight, struct failure *failure)
{
    return (value_parse_number(text, weight) && *weight >= 1 && *weight <= MAX_WEIGHT) ||
           fail(failure, INVALID_ARGUMENT, "'%.100s' is not a whole number from 1 to %d", text,
                MAX_WEIGHT);
}

bool value_read_share(const char *text, double *percent, struct failure *failure)
{
    uint64_t ignored;
    *percent = 100;
    return read_unlimited(text, &ignored) ||
           (read_percent(text, percent, failure) && (*percent > 0 || refuse_zero(failure)));
}

bool value_read_class(const char *text, bool *is_urgent, struct failure *failure)
{
    *is_urgent = strcasecmp(text, "urgent") == 0;
    return *is_urgent || strcasecmp(text, "normal") == 0 ||
           fail(failure, INVALID_ARGUMENT, "'%.100s' is not normal or urgent", text);
}

bool value_read_switch(const char *text, bool *on, struct failure *failure)
{
    return text_parse_switch(text, on) ||
           fail(failure, INVALID_ARGUMENT, "'%.100s' is not yes or no", text);
}

static bool read_duration(const char *text, uint64_t *ns, struct failure *failure)
{
    if (read_unlimited(text, ns))
        return true;
    if (!text_parse_duration(text, ns))
        return refuse_number(text, "a duration such as 90s or 1.5h", failure);
    if (*ns > NS_PER_DAY * MAX_DURATION_DAYS)
        return fail(failure, INVALID_ARGUMENT, "'%.100s' is over %d days; write unlimited", text,
                    MAX_DURATION_DAYS);
    return true;
}

bool value_read_timeout(const char *text, uint64_t *ns, struct failure *failure)
{
    if (!read_duration(text, ns, failure))
        return false;
    if (*ns == 0)
        return refuse_zero(failure);
    return *ns >= NS_PER_MS || fail(failure, INVALID_ARGUMENT, "'%.100s' is under 1 ms", text);
}

bool value_read_keep_warm(const char *text, uint64_t *ns, struct failure *failure)
{
    if (is_off(text))
        return fail(failure, INVALID_ARGUMENT,
                    "'%s' could mean never or for ever; write 0 or unlimited", text);
    return read_duration(text, ns, failure);
}

bool value_read_age(const char *text, uint64_t *ns, struct failure *failure)
{
    if (is_off(text))
        return refuse_off(text, failure);
    if (!read_duration(text, ns, failure))
        return false;
    if (*ns == 0)
        return refuse_zero(failure);
    /* A unit is required: a number meant as days but read as seconds would delete the history. */
    return text[strspn(text, "0123456789.")] ||
           fail(failure, INVALID_ARGUMENT, "'%.100s' needs a unit, as in 30d", text);
}

bool value_read_sandbox(const char *text, enum sandbox_policy *policy, struct failure *failure)
{
    static const char *const names[] = {
        [SANDBOX_AUTO] = "auto",
        [SANDBOX_REQUIRED] = "required",
        [SANDBOX_OFF] = "off",
    };
    for (size_t i = 0; i < LENGTH(names); i++) {
        if (strcasecmp(text, names[i]) == 0) {
            *policy = (enum sandbox_policy)i;
            return true;
        }
    }
    return fail(failure, INVALID_ARGUMENT, "'%.100s' is not auto, required or off", text);
}

bool value_count_items(const char *text, size_t *count, struct failure *failure)
{
    *count = 0;
    for (text += strspn(text, LIST_SEPARATORS); *text; text += strspn(text, LIST_SEPARATORS)) {
        text += strcspn(text, LIST_SEPARATORS);
        ++*count;
    }
    return *count <= CONFIG_MAX_LIST_ITEMS ||
           fail(failure, LIMIT, "a list has at most %d items", CONFIG_MAX_LIST_ITEMS);
}
