/*
 * Parsers for the values of a configuration file. Each takes text that syntax_strip has cleaned,
 * and the parsers of lists overwrite that text.
 */
#pragma once

#include "daemon/config/config.h"

#define CONFIG_MAX_LIST_ITEMS 4096
#define NS_PER_DAY (86400 * NS_PER_S)
#define LIST_SEPARATORS ", \t"

/* These read either a size, which sets `percent` to 0, or a percentage. */
bool value_read_memory(const char *text, uint64_t *bytes, double *percent, struct failure *failure);
bool value_read_reserve(const char *text, uint64_t *bytes, double *percent,
                        struct failure *failure);

bool value_read_count(const char *text, uint64_t *count, struct failure *failure);
bool value_read_weight(const char *text, uint32_t *weight, struct failure *failure);
bool value_read_share(const char *text, double *percent, struct failure *failure);
bool value_read_class(const char *text, bool *is_urgent, struct failure *failure);
bool value_read_switch(const char *text, bool *on, struct failure *failure);
bool value_read_timeout(const char *text, uint64_t *ns, struct failure *failure);
bool value_read_keep_warm(const char *text, uint64_t *ns, struct failure *failure);
bool value_read_history_size(const char *text, uint64_t *bytes, struct failure *failure);
bool value_read_age(const char *text, uint64_t *ns, struct failure *failure);
bool value_read_sandbox(const char *text, enum sandbox_policy *policy, struct failure *failure);

/* Parses a decimal number with no sign or unit, up to UINT32_MAX. */
bool value_parse_number(const char *text, uint32_t *number);
bool value_is_digits(const char *text);
bool value_count_items(const char *text, size_t *count, struct failure *failure);

/* Each _set_read function fills an empty set. Call its _fini function even after a failure. */
bool user_set_read(struct user_set *set, char *text, struct failure *failure);
/* Adds a user by name, or does nothing if there is no such user. */
bool user_set_add_if_known(struct user_set *set, const char *name, struct failure *failure);
/* Whether the set lists this user itself, rather than through a group or "*". */
bool user_set_names(const struct user_set *set, uid_t uid);
bool user_set_equals(const struct user_set *a, const struct user_set *b);
void user_set_fini(struct user_set *set);

bool variable_set_read(struct variable_set *set, char *text, struct failure *failure);
void variable_set_fini(struct variable_set *set);

bool device_set_read(struct device_set *set, char *text, struct failure *failure);
