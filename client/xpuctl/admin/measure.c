/* xpuctl measure: has a running CUDA program time its kernels. */
#include "client/xpuctl/admin/measure.h"

#include "client/link/link.h"
#include "client/xpuctl/admin/client_id.h"
#include "client/xpuctl/output/json.h"
#include "proto/base/text.h"

static bool read_usage(const struct cli_options *options, Xpud__Measure *measure,
                       struct failure *failure)
{
    return client_id_parse(options->operands[0], &measure->client, failure) &&
           (text_parse_duration(options->operands[1], &measure->duration_ns) ||
            fail(failure, INVALID_ARGUMENT, "'%.200s' is not a time such as 10s or 5min",
                 options->operands[1]));
}

static enum exit_status run_measure(const struct cli_options *options)
{
    struct failure failure;
    Xpud__Measure measure = XPUD__MEASURE__INIT;
    if (!read_usage(options, &measure, &failure))
        return report_usage(measure_command.name, &failure);
    Xpud__Request request = XPUD__REQUEST__INIT;
    request.body_case = XPUD__REQUEST__BODY_MEASURE;
    request.measure = &measure;

    struct link *link = link_open(options->values[OPTION_SOCKET], &failure);
    bool done = link && link_tell(link, &request, &failure);
    link_close(link);
    if (done && options->given[OPTION_JSON]) {
        struct json_member client = {"client", json_unsigned(measure.client)};
        done = json_print(json_members(&client, 1), &failure);
    }
    return done ? EXIT_DONE : report_failure(&failure);
}

const struct cli_command measure_command = {
    .name = "measure",
    .summary = "Time each kernel of a running CUDA program, for a while",
    .synopsis = "CLIENT_ID TIME",
    .details = "The command returns at once. 'xpuctl profile', 'jobs' and 'trace' show the times.\n"
               "They come from NVIDIA's CUPTI, so there are none where that is not installed. It\n"
               "slows the program, and keeps the program's own profiler from working.\n",
    .examples = "  xpuctl measure 17 10s\n",
    .min_operands = 2,
    .max_operands = 2,
    .run = run_measure,
};
