/* xpud-bench: runs every experiment through a private daemon and beside its baseline. */
#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "proto/text.h"
#include "proto/util.h"
#include "tests/bench/first_result.h"
#include "tests/bench/report.h"

/* Odd, so that the median is a figure that was measured. */
#define ROUNDS 11

static const char usage[] =
    "usage: xpud-bench [--device D] [--quick] [--json]\n"
    "  --device D  an index, a UUID or its start, gpu or cpu\n"
    "  --quick     one short round, which shows that it works and little else\n"
    "  --json      JSON in place of the table\n";

/* The first needs the worker to itself, so it comes before any that keeps a session. */
static const struct experiment *const experiments[] = {
    &experiment_first_result,
    &experiment_launch_and_wait,
    &experiment_back_to_back,
    &experiment_recovery,
};

struct options {
    const char *device;
    bool quick;
    bool json;
    bool help;
};

struct rounds {
    size_t count;
    double figures[ROUNDS + 1][CONTENDER_COUNT][MAX_FIGURES]; /* the first is the warm-up */
};

static bool takes_part(const struct experiment *experiment, enum contender contender)
{
    for (size_t i = 0; i < MAX_ROWS && experiment->rows[i].name; i++) {
        if (experiment->rows[i].baseline == contender)
            return true;
    }
    return contender == CONTENDER_XPUD;
}

static bool run_rounds(struct bench *bench, const struct experiment *experiment,
                       struct rounds *rounds, struct failure *failure)
{
    for (size_t round = 0; round <= rounds->count; round++) {
        for (int turn = 0; turn < CONTENDER_COUNT; turn++) {
            /* Every other round goes backwards, so that none always runs in another's wake. */
            enum contender contender = round % 2 ? CONTENDER_COUNT - 1 - turn : turn;
            if (takes_part(experiment, contender) &&
                !experiment->measure(bench, contender, rounds->figures[round][contender],
                                     failure)) {
                failure_prefix(failure, "%s through %s", experiment->rows[0].name,
                               bench_side(bench, contender)->name);
                return false;
            }
        }
    }
    return true;
}

static struct summary summarise(const struct rounds *rounds, enum contender contender,
                                size_t figure)
{
    double values[ROUNDS];
    for (size_t i = 0; i < rounds->count; i++)
        values[i] = rounds->figures[i + 1][contender][figure];
    return (struct summary){
        .median = quantile(values, rounds->count, 0.5),
        .min = quantile(values, rounds->count, 0),
        .max = quantile(values, rounds->count, 1),
    };
}

static bool run_and_report(struct bench *bench, bool json, struct failure *failure)
{
    struct result results[LENGTH(experiments) * MAX_ROWS];
    struct report report = {bench, bench->quick ? 1 : ROUNDS, results, 0};
    for (size_t i = 0; i < LENGTH(experiments); i++) {
        struct rounds rounds = {.count = report.rounds};
        if (!run_rounds(bench, experiments[i], &rounds, failure))
            return false;
        for (size_t j = 0; j < MAX_ROWS && experiments[i]->rows[j].name; j++) {
            const struct row *row = &experiments[i]->rows[j];
            results[report.result_count++] = (struct result){
                .row = row,
                .xpud = summarise(&rounds, CONTENDER_XPUD, row->figure),
                .baseline = summarise(&rounds, row->baseline, row->figure),
            };
        }
    }
    if (!json)
        report_print_table(&report);
    else if (!report_print_json(&report, failure))
        return false;
    return fflush(stdout) == 0 || fail_errno(failure, "cannot write the results");
}

static bool parse_options(int argc, char **argv, struct options *options)
{
    static const struct option known[] = {
        {"device", required_argument, NULL, 'd'},
        {"quick", no_argument, NULL, 'q'},
        {"json", no_argument, NULL, 'j'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        if (option == '?')
            return false;
        if (option == 'd')
            options->device = optarg;
        options->quick |= option == 'q';
        options->json |= option == 'j';
        options->help |= option == 'h';
    }
    return optind == argc;
}

static int complain(const struct failure *failure)
{
    fputs("xpud-bench: ", stderr);
    text_write_escaped(stderr, failure->message, true);
    fputc('\n', stderr);
    return 1;
}

int main(int argc, char **argv)
{
    struct failure failure;
    if (argc == 2 + FIRST_RESULT_ARGS && strcmp(argv[1], FIRST_RESULT_OPTION) == 0)
        return first_result_child(argv + 2, &failure) ? 0 : complain(&failure);

    struct options options = {0};
    bool understood = parse_options(argc, argv, &options);
    if (!understood || options.help) {
        fputs(usage, understood ? stdout : stderr);
        return understood ? 0 : 2;
    }
    struct bench bench = {.quick = options.quick};
    bool succeeded = bench_init(&bench, options.device, &failure) &&
                     run_and_report(&bench, options.json, &failure);
    if (!succeeded)
        daemon_show_log(&bench.daemon);
    bench_fini(&bench);
    return succeeded ? 0 : complain(&failure);
}
