/* Lists of devices. They are kept as text, since the file is read before any device is known. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "daemon/config/value.h"
#include "proto/base/text.h"

/* As in libxpud, a number of up to this many digits is an index, and a longer one a UUID prefix. */
#define MAX_INDEX_DIGITS 3

static bool is_type(const char *selector)
{
    return strcasecmp(selector, "gpu") == 0 || strcasecmp(selector, "cpu") == 0;
}

static bool parse_index(const char *selector, uint32_t *index)
{
    return strlen(selector) <= MAX_INDEX_DIGITS && value_parse_number(selector, index);
}

/* Parses a UUID or a prefix of one. Returns its number of hex digits, or -1. */
static int parse_uuid(const char *selector, uint8_t uuid[UUID_BYTES])
{
    /* nvidia-smi prints UUIDs with this prefix. */
    if (strncasecmp(selector, "GPU-", 4) == 0)
        selector += 4;
    /* The first dash must be where a UUID has it, or a range such as "10-15" would be accepted. */
    if (strchr(selector, '-') && strcspn(selector, "-") != 8)
        return -1;
    int digits = text_parse_uuid_prefix(selector, uuid);
    return digits > MAX_INDEX_DIGITS ? digits : -1;
}

static bool check_selector(const char *selector, struct failure *failure)
{
    uint32_t index;
    uint8_t uuid[UUID_BYTES];
    if (is_type(selector) || parse_index(selector, &index) || parse_uuid(selector, uuid) > 0)
        return true;
    return fail(failure, INVALID_ARGUMENT,
                "'%.100s' is not an index, a UUID or at least its first %d digits, gpu, cpu or *",
                selector, MAX_INDEX_DIGITS + 1);
}

static bool add_selector(struct device_set *set, const char *selector, struct failure *failure)
{
    char *copy = strdup(selector);
    if (!copy)
        return fail_no_memory(failure);
    set->selectors[set->count++] = copy;
    return true;
}

bool device_set_read(struct device_set *set, char *text, struct failure *failure)
{
    size_t count;
    if (!value_count_items(text, &count, failure))
        return false;
    if (count == 0)
        return fail(failure, INVALID_ARGUMENT, "the list is empty; write * for every device");
    set->selectors = calloc(count, sizeof *set->selectors);
    if (!set->selectors)
        return fail_no_memory(failure);

    char *rest;
    for (const char *item = strtok_r(text, LIST_SEPARATORS, &rest); item;
         item = strtok_r(NULL, LIST_SEPARATORS, &rest)) {
        if (strcmp(item, "*") == 0)
            set->all = true;
        else if (!check_selector(item, failure) || !add_selector(set, item, failure))
            return false;
    }
    return true;
}

bool device_set_copy(struct device_set *set, const struct device_set *from, struct failure *failure)
{
    set->all = from->all;
    if (from->count == 0)
        return true;
    set->selectors = calloc(from->count, sizeof *set->selectors);
    if (!set->selectors)
        return fail_no_memory(failure);
    for (size_t i = 0; i < from->count; i++) {
        if (!add_selector(set, from->selectors[i], failure))
            return false;
    }
    return true;
}

void device_set_fini(struct device_set *set)
{
    for (size_t i = 0; i < set->count; i++)
        free(set->selectors[i]);
    free(set->selectors);
    *set = (struct device_set){0};
}

static bool selector_matches(const char *selector, const Xpud__Device *device)
{
    uint32_t index;
    if (is_type(selector))
        return device->properties && strcasecmp(device->properties->device_type, selector) == 0;
    if (parse_index(selector, &index))
        return device->index == index;

    uint8_t uuid[UUID_BYTES];
    int digits = parse_uuid(selector, uuid);
    if (digits < 0 || device->uuid.len != UUID_BYTES)
        return false;
    size_t whole = (size_t)digits / 2;
    return memcmp(device->uuid.data, uuid, whole) == 0 &&
           (digits % 2 == 0 || (device->uuid.data[whole] & 0xf0) == uuid[whole]);
}

bool device_set_contains(const struct device_set *set, const Xpud__Device *device)
{
    for (size_t i = 0; i < set->count; i++) {
        if (selector_matches(set->selectors[i], device))
            return true;
    }
    return set->all;
}
