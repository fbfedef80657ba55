#include "daemon/supervisor/options.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "proto/transport/socket_path.h"

#define SYSTEM_STATE_DIR "/var/lib/xpud"
#define SYSTEM_CONFIG "/etc/xpud/xpud.conf"
#define DEFAULT_METRICS "127.0.0.1:9477"

static const char usage[] =
    "Usage: xpud [OPTION]...\n"
    "Share this machine's GPUs between programs. Stays in the foreground until SIGTERM.\n"
    "\n"
    "  --config FILE       tenants and limits, read again on SIGHUP; system: " SYSTEM_CONFIG ",\n"
    "                      user: $XDG_CONFIG_HOME/xpud/xpud.conf\n"
    "  --check-config      only read that file, and say what is wrong with it\n"
    "  --socket PATH       where clients connect; system: " SYSTEM_SOCKET_PATH ",\n"
    "                      user: $XDG_RUNTIME_DIR/xpud/xpud.sock\n"
    "  --container-socket PATH  a second socket, through which nobody administers; beside the\n"
    "                      system's socket: " SYSTEM_CONTAINER_SOCKET_PATH "\n"
    "  --state-dir DIR     the database and caches; system: " SYSTEM_STATE_DIR ",\n"
    "                      user: $XDG_STATE_HOME/xpud\n"
    "  --system            use the system's paths, as root always does\n"
    "  --metrics HOST:PORT where /metrics and /healthz answer, or 'off' (" DEFAULT_METRICS ")\n"
    "  --drivers LIST      which of level_zero,cuda,cpu to look for devices with (all)\n"
    "  --help, --version\n";

static bool set_path(char path[PATH_MAX], const char *flag, const char *value,
                     struct failure *failure)
{
    if (value[0] == '\0' || snprintf(path, PATH_MAX, "%s", value) >= PATH_MAX / 2)
        return fail(failure, INVALID_ARGUMENT, "%s takes a path of 1 to %d bytes", flag,
                    PATH_MAX / 2 - 1);
    return true;
}

static bool set_drivers(struct options *options, const char *list, struct failure *failure)
{
    memset(options->use_driver, 0, sizeof options->use_driver);
    do {
        char name[64];
        size_t length = strcspn(list, ",");
        snprintf(name, sizeof name, "%.*s", (int)length, list);
        const struct driver *driver = driver_find(name, failure);
        if (!driver)
            return false;
        options->use_driver[driver - drivers] = true;
        list += length;
    } while (*list++ == ',');
    return true;
}

static bool fill_default_paths(struct options *options, struct failure *failure)
{
    bool system = options->system || geteuid() == 0;
    options->socket_is_default = !options->socket_path[0];
    options->config_is_default = !options->config_path[0];
    if (options->config_is_default && (system || !user_config_path(options->config_path)))
        snprintf(options->config_path, PATH_MAX, SYSTEM_CONFIG);
    if (system && !options->socket_path[0])
        snprintf(options->socket_path, PATH_MAX, SYSTEM_SOCKET_PATH);
    options->container_socket_is_default = !options->container_socket_path[0];
    if (options->container_socket_is_default &&
        strcmp(options->socket_path, SYSTEM_SOCKET_PATH) == 0)
        snprintf(options->container_socket_path, PATH_MAX, SYSTEM_CONTAINER_SOCKET_PATH);
    if (system && !options->state_dir[0])
        snprintf(options->state_dir, PATH_MAX, SYSTEM_STATE_DIR);
    if ((options->socket_path[0] || user_socket_path(options->socket_path)) &&
        (options->state_dir[0] || user_state_path(options->state_dir)))
        return true;
    return fail(failure, INVALID_ARGUMENT, "$HOME is not set, so give --socket and --state-dir");
}

static bool apply(struct options *options, int letter, const char *word, struct failure *failure)
{
    switch (letter) {
    case 'c':
        return set_path(options->config_path, "--config", optarg, failure);
    case 'C':
        options->check_config = true;
        return true;
    case 's':
        return set_path(options->socket_path, "--socket", optarg, failure);
    case 'k':
        return set_path(options->container_socket_path, "--container-socket", optarg, failure);
    case 'd':
        return set_path(options->state_dir, "--state-dir", optarg, failure);
    case 'S':
        options->system = true;
        return true;
    case 'm':
        options->metrics_address = strcmp(optarg, "off") == 0 ? NULL : optarg;
        options->metrics_is_default = false;
        return true;
    case 'D':
        return set_drivers(options, optarg, failure);
    case ':':
        return fail(failure, INVALID_ARGUMENT, "%s needs a value", word);
    default:
        return fail(failure, INVALID_ARGUMENT, "unknown option %s", word);
    }
}

enum options_result options_parse(struct options *options, int argc, char **argv,
                                  struct failure *failure)
{
    static const struct option known[] = {
        {"config", required_argument, NULL, 'c'},
        {"check-config", no_argument, NULL, 'C'},
        {"socket", required_argument, NULL, 's'},
        {"state-dir", required_argument, NULL, 'd'},
        {"system", no_argument, NULL, 'S'},
        {"metrics", required_argument, NULL, 'm'},
        {"drivers", required_argument, NULL, 'D'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {"container-socket", required_argument, NULL, 'k'},
        {0},
    };
    *options = (struct options){.passed_socket = -1,
                                .passed_container_socket = -1,
                                .metrics_address = DEFAULT_METRICS,
                                .metrics_is_default = true};
    for (size_t i = 0; i < DRIVER_COUNT; i++)
        options->use_driver[i] = true;

    for (int letter, at = optind; (letter = getopt_long(argc, argv, "+:h", known, NULL)) != -1;
         at = optind) {
        if (letter == 'h' || letter == 'V') {
            fputs(letter == 'h' ? usage : "xpud " RELEASE_VERSION "\n", stdout);
            return OPTIONS_DONE;
        }
        if (!apply(options, letter, argv[at], failure))
            return OPTIONS_WRONG;
    }
    if (optind < argc) {
        fail(failure, INVALID_ARGUMENT, "unexpected argument '%s'", argv[optind]);
        return OPTIONS_WRONG;
    }
    return fill_default_paths(options, failure) ? OPTIONS_RUN : OPTIONS_WRONG;
}
