/* The sections and keys of a configuration file. */
#pragma once

#include "daemon/config/config.h"

enum section {
    SECTION_NONE, /* before the first heading */
    SECTION_ACCESS,
    SECTION_LIMITS,
    SECTION_TENANT,
    SECTION_DAEMON,
    SECTION_HISTORY,
};

enum key {
    KEY_USERS,
    KEY_ADMINISTRATORS,
    KEY_METRICS,
    KEY_REFUSED,
    KEY_MEMORY,
    KEY_CLIENTS,
    KEY_QUEUES,
    KEY_MODULES,
    KEY_WORKERS,
    KEY_OWN_WORKER,
    KEY_JOB_TIMEOUT,
    KEY_DEVICES,
    KEY_WEIGHT,
    KEY_MAX_SHARE,
    KEY_CLASS,
    KEY_KEEP_WARM,
    KEY_DRIVER_TIMEOUT,
    KEY_SANDBOX,
    KEY_ENVIRONMENT,
    KEY_HOST_MEMORY,
    KEY_RESERVE,
    KEY_MOVE_IDLE_AFTER,
    KEY_SIZE,
    KEY_KEEP_JOBS,
    KEY_KEEP_PROFILES,
    KEY_COUNT,
};

/* These look up a name in any letter case. A failure suggests what may have been meant. */
bool schema_find_section(const char *word, enum section *section, struct failure *failure);
bool schema_find_key(enum section section, const char *word, enum key *key,
                     struct failure *failure);

const char *schema_key_name(enum key key);
bool schema_key_is_list(enum key key);

/* Whether the key is one of [limits]. The functions below take only such keys. */
bool schema_key_is_limit(enum key key);

bool schema_read_limit(enum key key, char *text, struct limits *limits, struct failure *failure);

/* Gives `limits`, where the key's field is still empty, the key's value in `from`. */
bool schema_copy_limit(enum key key, struct limits *limits, const struct limits *from,
                       struct failure *failure);

/* Returns the key's name, unit and value. The result may point into `limits`. */
Xpud__Limit schema_describe_limit(enum key key, const struct limits *limits);
