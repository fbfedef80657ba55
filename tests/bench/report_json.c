/* The results for programs. NULL means that memory ran out, and json_pack passes that on. */
#include <jansson.h>
#include <math.h>

#include "proto/base/text.h"
#include "tests/bench/report.h"
#include "tests/bench/result.h"

#define JSON_FORMAT_VERSION 1

static const char *const unit_names[] = {
    [UNIT_NS] = "ns",       [UNIT_PER_S] = "per_s",
    [UNIT_BYTES] = "bytes", [UNIT_BYTES_PER_S] = "bytes_per_s",
    [UNIT_CORES] = "cores",
};

static const char *const standing_names[] = {
    [STANDING_MEASURED] = "measured",
    [STANDING_SKIPPED] = "skipped",
    [STANDING_FAILED] = "failed",
};

static const struct {
    const char *quantity;
    const char *relation;
} bound_names[] = {
    [RATIO_AT_MOST] = {"ratio", "at_most"},
    [RATIO_AT_LEAST] = {"ratio", "at_least"},
    [SPEED_UP_AT_LEAST] = {"speed_up", "at_least"},
    [VALUE_AT_MOST] = {"xpud", "at_most"},
    [RATIO_ABOUT] = {"ratio", "about"},
    [EXCESS_AT_MOST] = {"excess", "at_most"},
};

/* Takes both over, and returns the list. */
static json_t *append(json_t *list, json_t *value)
{
    if (json_array_append_new(list, value) == 0)
        return list;
    json_decref(list);
    return NULL;
}

static json_t *number_or_null(bool known, double value)
{
    return known && isfinite(value) ? json_real(value) : json_null();
}

static json_t *text_or_null(const char *text)
{
    return text && text[0] ? json_string(text) : json_null();
}

/* For each round, each client's count. */
static json_t *client_jobs_json(const struct record *record, size_t rounds)
{
    if (record->turns->client_count == 0)
        return json_null();
    json_t *list = json_array();
    for (const struct turn *turn = record->turns; turn < record->turns + rounds; turn++) {
        json_t *counts = json_array();
        for (uint32_t i = 0; i < turn->client_count; i++)
            counts = append(counts, json_integer(turn->client_jobs[i]));
        list = append(list, counts);
    }
    return list;
}

static json_t *summary_json(const struct outcome *outcome, struct figure_of source,
                            const struct summary *summary)
{
    const struct record *record = &outcome->records[source.contender];
    json_t *values = json_array();
    for (size_t i = 0; i < outcome->rounds; i++)
        values = append(values, json_real(record->turns[i].figures[source.figure]));
    return json_pack("{s:s, s:o, s:f, s:f, s:f, s:o, s:o}", "name",
                     outcome->experiment->contenders[source.contender].name, "note",
                     text_or_null(record->note), "median", summary->median, "min", summary->min,
                     "max", summary->max, "values", values, "client_jobs",
                     client_jobs_json(record, outcome->rounds));
}

static json_t *goal_json(const struct result *result)
{
    enum bound bound = result->goal.bound;
    if (bound == BOUND_NONE)
        return json_null();
    return json_pack("{s:s, s:f, s:o}", "of", bound_names[bound].quantity,
                     bound_names[bound].relation, result->goal.value, "met",
                     result->standing == STANDING_MEASURED ? json_boolean(result->met)
                                                           : json_null());
}

static json_t *row_json(const struct bench *bench, const struct outcome *outcome,
                        const struct row *row)
{
    struct result result = result_of(bench, outcome, row);
    bool measured = result.standing == STANDING_MEASURED;
    struct size_description description = sizes_fill_in(row->description, bench->sizes);
    return json_pack(
        "{s:s, s:s, s:s, s:s, s:s, s:o, s:o, s:o, s:o, s:o, s:o}", "name", row->name, "experiment",
        outcome->experiment->name, "description", description.text, "unit", unit_names[row->unit],
        "status", standing_names[result.standing], "reason", text_or_null(result.reason), "xpud",
        measured ? summary_json(outcome, row->xpud, &result.xpud) : json_null(), "baseline",
        measured ? summary_json(outcome, row->baseline, &result.baseline) : json_null(), "ratio",
        number_or_null(measured, result.ratio), "speed_up",
        number_or_null(measured, result.speed_up), "target", goal_json(&result));
}

static json_t *experiment_json(const struct outcome *outcome)
{
    return json_pack("{s:s, s:I, s:I, s:b}", "name", outcome->experiment->name, "rounds",
                     (json_int_t)outcome->rounds, "wall_ns", (json_int_t)outcome->wall_ns, "failed",
                     outcome_has_failure(outcome));
}

static json_t *sizes_json(const struct bench *bench)
{
    json_t *sizes = json_pack("{s:i, s:I, s:I, s:I}", "recorded_launches", RECORDED_LAUNCHES,
                              "short_job_length", (json_int_t)bench->target->short_length,
                              "long_job_length", (json_int_t)bench->target->long_length,
                              "flood_work_items", (json_int_t)bench->target->resident_items);
    for (size_t i = 0; i < SIZE_COUNT; i++) {
        if (json_object_set_new(sizes, size_infos[i].name, json_integer(bench->sizes[i])) < 0) {
            json_decref(sizes);
            return NULL;
        }
    }
    return sizes;
}

bool report_print_json(const struct bench *bench, const struct outcome *outcomes, size_t count,
                       struct failure *failure)
{
    json_t *experiments = json_array();
    json_t *rows = json_array();
    for (const struct outcome *outcome = outcomes; outcome < outcomes + count; outcome++) {
        experiments = append(experiments, experiment_json(outcome));
        for (size_t i = 0; i < MAX_ROWS; i++) {
            if (outcome->has_row[i])
                rows = append(rows, row_json(bench, outcome, &outcome->experiment->rows[i]));
        }
    }
    json_t *root = json_pack("{s:i, s:{s:s, s:s, s:s}, s:b, s:I, s:o, s:o, s:o}", "format_version",
                             JSON_FORMAT_VERSION, "device", "name", bench->device_name, "uuid",
                             text_uuid(bench->target->uuid).text, "backend", bench->direct->name,
                             "quick", bench->quick, "rounds", (json_int_t)bench->rounds, "sizes",
                             sizes_json(bench), "experiments", experiments, "rows", rows);
    bool complete = root &&
                    json_dumpf(root, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(10)) == 0 &&
                    putchar('\n') != EOF;
    json_decref(root);
    return complete || fail(failure, SYSTEM, "cannot write the JSON");
}
