/* xpud-bench: runs the experiments through a private daemon, each beside its baseline. */
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "proto/base/text.h"
#include "proto/base/util.h"
#include "tests/bench/report.h"

#define DEFAULT_ROUNDS 9

static const char usage[] =
    "usage: xpud-bench [OPTION]...\n"
    "  --device D          an index, a UUID or its start, gpu or cpu\n"
    "  --only NAME[,NAME]  these experiments or rows\n"
    "  --list              the experiments, and what each of their rows measures\n"
    "  --rounds N          after the warm-up (9); slow experiments take fewer\n"
    "  --quick             one short round, which shows that it works and little else\n"
    "  --time-limit T      for one contender's turn in a round, as in 30s\n"
    "  --opencl-peer FILE  the other OpenCL platform's library (NVIDIA's, or PoCL's)\n"
    "  --json              JSON on standard output, and the table on standard error\n"
    "The exit status is 1 if something failed, and not for a missed target.\n";

/* A run that is cut short has the rows that matter most. */
static const struct experiment *const experiments[] = {
    &experiment_launch_and_wait,
    &experiment_back_to_back,
    &experiment_few_processes,
    &experiment_first_result,
    &experiment_allocation,
    &experiment_long_kernels,
    &experiment_many_processes,
    &experiment_most_processes,
    &experiment_replay,
    &experiment_priority,
    &experiment_weights,
    &experiment_urgent_tenant,
    &experiment_copies,
    &experiment_bandwidth,
    &experiment_client_memory,
    &experiment_warm_run,
    &experiment_idle,
    &experiment_recovery,
    &experiment_room,
};

struct bench_options {
    const char *device;
    bool only;
    bool chosen[LENGTH(experiments)][MAX_ROWS];
    bool json;
    bool list;
    bool help;
};

static bool is_named(const char *name, const char *text, size_t length)
{
    return strlen(name) == length && strncmp(name, text, length) == 0;
}

/* Chooses the row or the experiment of that name, or with NULL all. False if there is none. */
static bool choose_rows(struct bench_options *options, const char *name, size_t length)
{
    bool found = false;
    for (size_t i = 0; i < LENGTH(experiments); i++) {
        const struct row *rows = experiments[i]->rows;
        bool whole = !name || is_named(experiments[i]->name, name, length);
        for (size_t j = 0; j < MAX_ROWS && rows[j].name; j++) {
            if (whole || is_named(rows[j].name, name, length))
                found = options->chosen[i][j] = true;
        }
    }
    return found;
}

static bool choose(struct bench_options *options, const char *names, struct failure *failure)
{
    options->only = true;
    do {
        size_t length = strcspn(names, ",");
        if (!choose_rows(options, names, length))
            return fail(failure, NOT_FOUND,
                        "there is no experiment or row '%.*s'; --list names them", (int)length,
                        names);
        names += length;
    } while (*names++ == ',');
    return true;
}

static bool set_rounds(struct bench *bench, const char *text, struct failure *failure)
{
    char *end;
    long rounds = strtol(text, &end, 10);
    if (*end || rounds < 1 || rounds > MAX_ROUNDS)
        return fail(failure, INVALID_ARGUMENT, "--rounds takes 1 to %d", MAX_ROUNDS);
    bench->rounds = (size_t)rounds;
    return true;
}

static bool apply(int option, struct bench_options *options, struct bench *bench,
                  struct failure *failure)
{
    switch (option) {
    case 'd':
        options->device = optarg;
        return true;
    case 'o':
        return choose(options, optarg, failure);
    case 'p':
        bench->opencl_peer = optarg;
        return true;
    case 'r':
        return set_rounds(bench, optarg, failure);
    case 't':
        return (text_parse_duration(optarg, &bench->turn_limit_ns) && bench->turn_limit_ns > 0) ||
               fail(failure, INVALID_ARGUMENT, "--time-limit takes a duration, as in 30s");
    case '?':
        return fail(failure, INVALID_ARGUMENT, "--help lists the options");
    default:
        bench->quick |= option == 'q';
        options->json |= option == 'j';
        options->list |= option == 'l';
        options->help |= option == 'h';
        return true;
    }
}

static bool parse_options(int argc, char **argv, struct bench_options *options, struct bench *bench,
                          struct failure *failure)
{
    static const struct option known[] = {
        {"device", required_argument, NULL, 'd'},
        {"only", required_argument, NULL, 'o'},
        {"list", no_argument, NULL, 'l'},
        {"rounds", required_argument, NULL, 'r'},
        {"quick", no_argument, NULL, 'q'},
        {"time-limit", required_argument, NULL, 't'},
        {"opencl-peer", required_argument, NULL, 'p'},
        {"json", no_argument, NULL, 'j'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        if (!apply(option, options, bench, failure))
            return false;
    }
    if (!options->only)
        choose_rows(options, NULL, 0);
    if (bench->rounds == 0)
        bench->rounds = bench->quick ? 1 : DEFAULT_ROUNDS;
    return optind == argc ||
           fail(failure, INVALID_ARGUMENT, "unexpected argument '%s'", argv[optind]);
}

static void list_experiments(void)
{
    for (size_t i = 0; i < LENGTH(experiments); i++) {
        const struct row *rows = experiments[i]->rows;
        puts(experiments[i]->name);
        for (const struct row *row = rows; row < rows + MAX_ROWS && row->name; row++)
            printf("  %s: %s\n", row->name, sizes_fill_in(row->description, NULL).text);
    }
}

static bool run_and_report(struct bench *bench, const struct bench_options *options,
                           struct failure *failure)
{
    size_t size = (1 + LENGTH(experiments)) * sizeof(struct outcome);
    struct outcome *outcomes = shared_new(size, failure);
    if (!outcomes)
        return false;
    FILE *table = options->json ? stderr : stdout;
    report_print_heading(table, bench);
    size_t count = 0;
    size_t failed_count = 0;
    for (size_t i = 0; i <= LENGTH(experiments); i++) {
        if (i > 0 && !memchr(options->chosen[i - 1], true, MAX_ROWS))
            continue;
        struct outcome *outcome = &outcomes[count++];
        if (i > 0)
            memcpy(outcome->has_row, options->chosen[i - 1], sizeof outcome->has_row);
        rounds_run(bench, i > 0 ? experiments[i - 1] : &experiment_set_up, outcome);
        report_print_outcome(table, bench, outcome);
        failed_count += outcome_has_failure(outcome);
    }
    bool written = !options->json || report_print_json(bench, outcomes, count, failure);
    munmap(outcomes, size);
    if (written && (fflush(stdout) != 0 || ferror(stdout)))
        return fail(failure, SYSTEM, "cannot write the results");
    return written && (failed_count == 0 ||
                       fail(failure, SYSTEM, "%zu of %zu experiments failed", failed_count, count));
}

static int complain(const struct failure *failure, int status)
{
    fputs("xpud-bench: ", stderr);
    text_write_escaped(stderr, failure->message, true);
    fputc('\n', stderr);
    return status;
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], CLIENT_PROCESS_OPTION) == 0)
        return client_process_main();

    struct failure failure;
    struct bench_options options = {0};
    struct bench bench = {0};
    if (!parse_options(argc, argv, &options, &bench, &failure))
        return complain(&failure, 2);
    if (options.help)
        return fputs(usage, stdout) == EOF;
    if (options.list) {
        list_experiments();
        return 0;
    }
    rounds_catch_signals();
    bool started = bench_init(&bench, options.device, &failure);
    if (!started)
        daemon_show_log(&bench.daemon);
    bool succeeded = started && run_and_report(&bench, &options, &failure);
    bench_fini(&bench);
    return succeeded ? 0 : complain(&failure, 1);
}
