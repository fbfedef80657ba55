#include "tests/bench/result.h"

#include <math.h>

static struct summary summarise(const struct outcome *outcome, struct figure_of source)
{
    double values[MAX_ROUNDS] = {0};
    size_t count = outcome->rounds;
    for (size_t i = 0; i < count; i++)
        values[i] = outcome->records[source.contender].turns[i].figures[source.figure];
    double lower_median = quantile(values, count, 0.5);
    return (struct summary){(lower_median + values[count / 2]) / 2, values[0],
                            quantile(values, count, 1)};
}

static bool meets_goal(const struct result *result)
{
    switch (result->goal.bound) {
    case RATIO_AT_MOST:
        return result->ratio <= result->goal.value;
    case RATIO_AT_LEAST:
        return result->ratio >= result->goal.value;
    case RATIO_ABOUT:
        return fabs(result->ratio - result->goal.value) <= RATIO_TOLERANCE;
    case SPEED_UP_AT_LEAST:
        return result->speed_up >= result->goal.value;
    case VALUE_AT_MOST:
        return result->xpud.median <= result->goal.value;
    case EXCESS_AT_MOST:
        return result->xpud.median - result->baseline.median <= result->goal.value;
    case BOUND_NONE:
        break;
    }
    return false;
}

struct result result_of(const struct bench *bench, const struct outcome *outcome,
                        const struct row *row)
{
    size_t worse = row->xpud.contender;
    if (outcome->records[row->baseline.contender].standing > outcome->records[worse].standing)
        worse = row->baseline.contender;
    struct result result = {
        .standing = outcome->records[worse].standing,
        .goal = bench->target->is_gpu ? row->on_gpu : row->on_cpu,
    };
    if (result.standing != STANDING_MEASURED) {
        result.missing_contender = outcome->experiment->contenders[worse].name;
        result.reason = outcome->records[worse].note;
        return result;
    }
    result.xpud = summarise(outcome, row->xpud);
    result.baseline = summarise(outcome, row->baseline);
    result.ratio = result.xpud.median / result.baseline.median;
    bool more_is_better = row->unit == UNIT_PER_S || row->unit == UNIT_BYTES_PER_S;
    result.speed_up = more_is_better ? result.ratio : result.baseline.median / result.xpud.median;
    result.met = meets_goal(&result);
    return result;
}
