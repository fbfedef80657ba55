/* The results for people. */
#include <math.h>

#include "proto/base/text.h"
#include "proto/base/util.h"
#include "tests/bench/report.h"
#include "tests/bench/result.h"

#define NAME_WIDTH 30

static struct short_text text_figure(double value, enum unit unit)
{
    struct short_text figure;
    if (unit == UNIT_NS)
        figure = text_duration((uint64_t)value);
    else if (unit == UNIT_BYTES)
        snprintf(figure.text, sizeof figure.text, "%.2f MiB", value / (1 << 20));
    else if (unit == UNIT_BYTES_PER_S)
        snprintf(figure.text, sizeof figure.text, "%.1f GB/s", value / 1e9);
    else if (unit == UNIT_CORES)
        snprintf(figure.text, sizeof figure.text, "%.3f%%", 100 * value);
    else
        snprintf(figure.text, sizeof figure.text, "%.0f/s", value);
    return figure;
}

static void print_summary(FILE *out, const struct summary *summary, enum unit unit)
{
    char spread[32] = "";
    if (summary->median > 0)
        snprintf(spread, sizeof spread, "-%.0f%% +%.0f%%",
                 100 * (1 - summary->min / summary->median),
                 100 * (summary->max / summary->median - 1));
    fprintf(out, " %11s %-10s", text_figure(summary->median, unit).text, spread);
}

static void print_goal(FILE *out, const struct result *result, enum unit unit)
{
    double value = result->goal.value;
    switch (result->goal.bound) {
    case BOUND_NONE:
        return;
    case RATIO_AT_MOST:
        fprintf(out, "  ratio <= %g", value);
        break;
    case RATIO_AT_LEAST:
        fprintf(out, "  ratio >= %g", value);
        break;
    case RATIO_ABOUT:
        fprintf(out, "  ratio %g to %g", value - RATIO_TOLERANCE, value + RATIO_TOLERANCE);
        break;
    case SPEED_UP_AT_LEAST:
        fprintf(out, "  speed-up %.1f >= %g", result->speed_up, value);
        break;
    case VALUE_AT_MOST:
        fprintf(out, "  xpud <= %s", text_figure(value, unit).text);
        break;
    case EXCESS_AT_MOST:
        fprintf(out, "  baseline + %s", text_figure(value, unit).text);
        break;
    }
    fputs(result->met ? ": met" : ": MISSED", out);
}

static void print_row(FILE *out, const struct bench *bench, const struct outcome *outcome,
                      const struct row *row)
{
    struct result result = result_of(bench, outcome, row);
    fprintf(out, "%-*s", NAME_WIDTH, row->name);
    if (result.standing == STANDING_MEASURED) {
        print_summary(out, &result.xpud, row->unit);
        print_summary(out, &result.baseline, row->unit);
        if (isfinite(result.ratio))
            fprintf(out, " %8.3f", result.ratio);
        else
            fprintf(out, " %8s", "-");
        print_goal(out, &result, row->unit);
    } else if (result.standing == STANDING_SKIPPED) {
        fputs(" skipped: ", out);
        text_write_escaped(out, result.reason, false);
    } else {
        fprintf(out, " FAILED, for want of %s", result.missing_contender);
    }
    fputc('\n', out);
}

static void print_note(FILE *out, const char *subject, bool failed, const char *note)
{
    fprintf(out, "  %s%s: ", subject, failed ? " FAILED" : "");
    text_write_escaped(out, note, false);
    fputc('\n', out);
}

void report_print_heading(FILE *out, const struct bench *bench)
{
    text_write_escaped(out, bench->device_name, false);
    fprintf(out, ", against direct %s calls: medians, and the range of the rounds\n\n",
            bench->direct->name);
    fprintf(out, "%*s %11s %10s %11s %10s %8s  %s\n", NAME_WIDTH, "", "xpud", "", "baseline", "",
            "ratio", "target");
    fflush(out);
}

void report_print_outcome(FILE *out, const struct bench *bench, const struct outcome *outcome)
{
    const struct experiment *experiment = outcome->experiment;
    fprintf(out, "[%s: %zu round%s, %.1f s]\n", experiment->name, outcome->rounds,
            outcome->rounds == 1 ? "" : "s", (double)outcome->wall_ns / NS_PER_S);
    for (size_t i = 0; i < MAX_ROWS; i++) {
        if (outcome->has_row[i])
            print_row(out, bench, outcome, &experiment->rows[i]);
    }
    for (size_t i = 0; i < MAX_CONTENDERS; i++) {
        const struct record *record = &outcome->records[i];
        if (record->standing != STANDING_SKIPPED && record->note[0])
            print_note(out, experiment->contenders[i].name, record->standing == STANDING_FAILED,
                       record->note);
    }
    if (outcome->error[0])
        print_note(out, "ending it", true, outcome->error);
    fflush(out);
}
