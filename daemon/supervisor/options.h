/* The daemon's command line. */
#pragma once

#include <limits.h>

#include "daemon/backend/driver.h"

struct options {
    char config_path[PATH_MAX];
    bool config_is_default; /* a default file need not exist */
    bool check_config;
    bool system; /* the default paths are the system's */
    char socket_path[PATH_MAX];
    bool socket_is_default;
    int passed_socket; /* already listening at that path, or -1; see activation.h */
    char container_socket_path[PATH_MAX]; /* empty for none */
    bool container_socket_is_default;
    int passed_container_socket;
    char state_dir[PATH_MAX];
    const char *metrics_address; /* NULL for off */
    bool metrics_is_default;
    bool use_driver[DRIVER_COUNT];
};

enum options_result {
    OPTIONS_RUN,
    OPTIONS_DONE, /* the help or the version was printed */
    OPTIONS_WRONG,
};

enum options_result options_parse(struct options *options, int argc, char **argv,
                                  struct failure *failure);
