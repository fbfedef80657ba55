/* The options by which jobs, profile and trace choose jobs. Every failure here is wrong usage. */
#pragma once

#include "client/xpuctl/base/options.h"
#include "daemon/demangle/demangle.h"

#define FILTER_OPTIONS                                                                   \
    (OPTION_BIT(OPTION_SINCE) | OPTION_BIT(OPTION_UNTIL) | OPTION_BIT(OPTION_TENANT) |   \
     OPTION_BIT(OPTION_CLIENT) | OPTION_BIT(OPTION_PID) | OPTION_BIT(OPTION_PROGRAM) |   \
     OPTION_BIT(OPTION_KERNEL) | OPTION_BIT(OPTION_LABEL) | OPTION_BIT(OPTION_STATUS) |  \
     OPTION_BIT(OPTION_KIND) | OPTION_BIT(OPTION_DEVICE) | OPTION_BIT(OPTION_DATABASE) | \
     OPTION_BIT(OPTION_MIN_DURATION) | OPTION_BIT(OPTION_LIMIT))

#define FILTER_HELP                                                                             \
    "WHEN is how long ago (10min, 2h, 7d), a local date or time (14:30, 2026-03-01,\n"          \
    "'2026-03-01 14:30'), an ISO 8601 time with a zone (2026-03-01T14:30:00Z), now, today or\n" \
    "yesterday. --program, --kernel and --label may hold * and ?, as in a shell.\n"

#define FILTER_NO_LIMIT UINT64_MAX

struct filter {
    Xpud__JobFilter message; /* borrows the options' texts; history_source_open adds devices */
    const char *device_name; /* a UUID or a type, which only a daemon can look up; or NULL */
    struct readable_name readable_kernel; /* of a --kernel that is a mangled name */
    bool has_device_index;
    uint32_t device_index;
    uint64_t limit;
    int64_t now_ns; /* the time that "10min" was counted back from */
};

bool filter_init(struct filter *filter, const struct cli_options *options, uint64_t default_limit,
                 struct failure *failure);

/* Whether `name` is a type of device, and not a UUID. */
bool filter_is_device_type(const char *name);
