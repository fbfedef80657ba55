/* Lists of environment variables, each given by its name or by a prefix and "*". */
#include <stdlib.h>
#include <string.h>

#include "daemon/config/value.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

static bool check_pattern(const char *pattern, struct failure *failure)
{
    const char *rest = pattern + strspn(pattern, NAME_CHARACTERS);
    if (strchr(pattern, '='))
        return fail(failure, INVALID_ARGUMENT,
                    "'%.100s' has a value; list only names here, and set the value in the daemon's "
                    "own environment",
                    pattern);
    return !rest[0] || strcmp(rest, "*") == 0 ||
           fail(failure, INVALID_ARGUMENT,
                "'%.100s' is not a variable's name, or the start of one followed by *", pattern);
}

bool variable_set_read(struct variable_set *set, char *text, struct failure *failure)
{
    size_t count;
    if (!value_count_items(text, &count, failure))
        return false;
    if (count == 0)
        return true;
    set->patterns = calloc(count, sizeof *set->patterns);
    if (!set->patterns)
        return fail_no_memory(failure);

    char *rest;
    for (const char *item = strtok_r(text, LIST_SEPARATORS, &rest); item;
         item = strtok_r(NULL, LIST_SEPARATORS, &rest)) {
        if (!check_pattern(item, failure))
            return false;
        if (!(set->patterns[set->count++] = strdup(item)))
            return fail_no_memory(failure);
    }
    return true;
}

void variable_set_fini(struct variable_set *set)
{
    for (size_t i = 0; i < set->count; i++)
        free(set->patterns[i]);
    free(set->patterns);
    *set = (struct variable_set){0};
}

bool variable_matches(const char *pattern, const char *variable)
{
    size_t length = strcspn(pattern, "*");
    return strncmp(variable, pattern, length) == 0 &&
           (pattern[length] == '*' || strcspn(variable, "=") == length);
}

bool variable_set_contains(const struct variable_set *set, const char *variable)
{
    for (size_t i = 0; i < set->count; i++) {
        if (variable_matches(set->patterns[i], variable))
            return true;
    }
    return false;
}
