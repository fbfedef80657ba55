/* xpud-soak: its options, and the private daemon that it runs against. */
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>

#include "proto/base/file.h"
#include "proto/base/prefix.h"
#include "proto/base/text.h"
#include "proto/base/util.h"
#include "tests/bench/fixture/daemon.h"
#include "tests/soak/soak.h"

#define MAX_SECONDS (7 * 24 * 3600)

static const char usage[] =
    "usage: xpud-soak [--device D] [--seconds N] [--clients N] [--seed N] [--bystanders]\n"
    "  --device D   an index, a UUID or its start, gpu or cpu\n"
    "  --seconds N  600 by default; under 120, there is no verdict on memory\n"
    "  --clients N  64 by default, and at most 256\n"
    "  --seed N     repeats a run's random choices, though not its timing\n"
    "  --bystanders kills no worker. Programs with short and endless kernels are interrupted,\n"
    "               kicked and timed out instead, and no other client may lose a job\n";

static bool parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return isdigit((unsigned char)text[0]) && !*end && !errno && *number >= least &&
           *number <= most;
}

static bool parse_options(int argc, char **argv, struct plan *plan, bool *help)
{
    static const struct option known[] = {
        {"device", required_argument, NULL, 'd'},
        {"seconds", required_argument, NULL, 't'},
        {"clients", required_argument, NULL, 'c'},
        {"seed", required_argument, NULL, 's'},
        {"bystanders", no_argument, NULL, 'b'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    bool ok = true;
    for (int option; ok && (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        if (option == 'd')
            plan->device = optarg;
        else if (option == 't')
            ok = parse_number(optarg, 1, MAX_SECONDS, &plan->seconds);
        else if (option == 'c')
            ok = parse_number(optarg, 1, MAX_CLIENTS, &plan->clients);
        else if (option == 's')
            ok = parse_number(optarg, 0, UINT64_MAX, &plan->seed);
        else if (option == 'b')
            plan->bystanders = true;
        else if (option == 'h')
            *help = true;
        else
            ok = false;
    }
    return ok && optind == argc;
}

static bool run_with_daemon(struct plan *plan, struct failure *failure)
{
    /* Under /tmp, because a socket's path has to fit in 108 bytes. */
    char folder[] = "/tmp/xpud-soak-XXXXXX";
    if (!mkdtemp(folder))
        return fail_errno(failure, "cannot make a folder in /tmp");
    snprintf(plan->socket, sizeof plan->socket, "%s/xpud.sock", folder);
    struct bench_daemon daemon = {0};
    bool ok = prefix_path("tests/kernels/basic.xpb", plan->module, failure) &&
              daemon_start(&daemon, plan->socket, folder, failure) &&
              soak_run(plan, daemon.pid, failure);
    if (!daemon_stop(&daemon) && ok)
        ok = fail(failure, SYSTEM, "the daemon did not stop cleanly");
    if (!ok)
        daemon_show_log(&daemon);
    file_remove_tree(folder);
    return ok;
}

int main(int argc, char **argv)
{
    struct plan plan = {.seconds = 600, .clients = 64, .seed = unix_ns() % NS_PER_S};
    bool help = false;
    bool understood = parse_options(argc, argv, &plan, &help);
    if (!understood || help) {
        fputs(usage, understood ? stdout : stderr);
        return understood ? 0 : 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("%" PRIu64 " clients for %" PRIu64 " s, with seed %" PRIu64 "\n", plan.clients,
           plan.seconds, plan.seed);
    struct failure failure;
    if (run_with_daemon(&plan, &failure)) {
        puts("passed");
        return 0;
    }
    fputs("xpud-soak: ", stderr);
    text_write_escaped(stderr, failure.message, true);
    fputc('\n', stderr);
    return 1;
}
