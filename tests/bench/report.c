#include "tests/bench/report.h"

#include <jansson.h>
#include <stdio.h>

#include "proto/text.h"

#define JSON_FORMAT_VERSION 1

static const char *const contender_names[CONTENDER_COUNT] = {
    [CONTENDER_XPUD] = "xpud",
    [CONTENDER_DIRECT] = "direct",
    [CONTENDER_DIRECT_UNTIMED] = "direct_untimed",
};

static const char *const unit_names[] = {[UNIT_NS] = "ns", [UNIT_PER_S] = "per_s"};

static double ratio(const struct result *result)
{
    return result->xpud.median / result->baseline.median;
}

/* Above 1 where xpud is the better. */
static double speed_up(const struct result *result)
{
    return result->row->unit == UNIT_PER_S ? ratio(result) : 1 / ratio(result);
}

static struct short_text text_figure(double value, enum unit unit)
{
    if (unit == UNIT_NS)
        return text_duration((uint64_t)value);
    struct short_text rate;
    snprintf(rate.text, sizeof rate.text, "%.0f/s", value);
    return rate;
}

static void print_summary(const struct summary *summary, enum unit unit)
{
    char range[2 * sizeof(struct short_text) + 8];
    snprintf(range, sizeof range, "(%s - %s)", text_figure(summary->min, unit).text,
             text_figure(summary->max, unit).text);
    printf(" %9s %-21s", text_figure(summary->median, unit).text, range);
}

void report_print_table(const struct report *report)
{
    text_write_escaped(stdout, report->bench->device_name, false);
    printf(", against direct %s calls: the median (and range) of %zu round%s\n\n",
           report->bench->direct->name, report->rounds, report->rounds == 1 ? "" : "s");
    printf("%-23s %9s %-21s %9s %-21s %7s %8s\n", "", "xpud", "", "direct", "", "ratio",
           "speed-up");
    for (size_t i = 0; i < report->result_count; i++) {
        const struct result *result = &report->results[i];
        printf("%-23s", result->row->name);
        print_summary(&result->xpud, result->row->unit);
        print_summary(&result->baseline, result->row->unit);
        printf(" %7.3f %8.2f\n", ratio(result), speed_up(result));
    }
    putchar('\n');
    for (size_t i = 0; i < report->result_count; i++)
        printf("%s: %s\n", report->results[i].row->name, report->results[i].row->description);
}

static json_t *summary_json(const struct summary *summary, enum contender contender)
{
    return json_pack("{s:s, s:f, s:f, s:f}", "name", contender_names[contender], "median",
                     summary->median, "min", summary->min, "max", summary->max);
}

static json_t *result_json(const struct result *result)
{
    const struct row *row = result->row;
    return json_pack("{s:s, s:s, s:s, s:o, s:o, s:f, s:f}", "name", row->name, "description",
                     row->description, "unit", unit_names[row->unit], "xpud",
                     summary_json(&result->xpud, CONTENDER_XPUD), "baseline",
                     summary_json(&result->baseline, row->baseline), "ratio", ratio(result),
                     "speed_up", speed_up(result));
}

bool report_print_json(const struct report *report, struct failure *failure)
{
    const struct bench *bench = report->bench;
    json_t *rows = json_array();
    bool complete = true;
    for (size_t i = 0; complete && i < report->result_count; i++)
        complete = json_array_append_new(rows, result_json(&report->results[i])) == 0;
    json_t *root =
        json_pack("{s:i, s:{s:s, s:s, s:s}, s:b, s:I, s:o}", "format_version", JSON_FORMAT_VERSION,
                  "device", "name", bench->device_name, "uuid", text_uuid(bench->target.uuid).text,
                  "backend", bench->direct->name, "quick", bench->quick, "rounds",
                  (json_int_t)report->rounds, "rows", rows);
    complete = complete && root &&
               json_dumpf(root, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(7)) == 0 &&
               putchar('\n') != EOF;
    json_decref(root);
    return complete || fail(failure, SYSTEM, "cannot write the JSON");
}
