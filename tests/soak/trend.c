#include "tests/soak/trend.h"

#include <inttypes.h>
#include <stdlib.h>

#include "proto/base/text.h"

#define WINDOW_PERCENT 10
#define CALM_EARLY_PERCENT (CALM_FROM_PERCENT + 5)
#define CALM_LATE_PERCENT (CALM_UNTIL_PERCENT - WINDOW_PERCENT)

/* The clients' random work moves every figure. Growth is more than this share and a slack. */
#define TOLERANCE_PERCENT 10

/* Resident memory has the most slack, because it holds journals that come and go with workers. */
static const struct {
    const char *name;
    bool is_bytes;
    uint64_t slack;
    size_t early_percent; /* where each window starts */
    size_t late_percent;
} measures[MEASURE_COUNT] = {
    [SUPERVISOR_BYTES] = {"the supervisor's resident memory", true, 32 << 20, 25, 90},
    [SUPERVISOR_PRIVATE_BYTES] = {"the supervisor's private memory", true, 2 << 20, 25, 90},
    [SUPERVISOR_DESCRIPTORS] = {"the supervisor's descriptors", false, 64, 25, 90},
    [WORKER_BYTES] = {"the workers' private memory", true, 4 << 20, CALM_EARLY_PERCENT,
                      CALM_LATE_PERCENT},
    [WORKER_DESCRIPTORS] = {"the workers' descriptors", false, 64, CALM_EARLY_PERCENT,
                            CALM_LATE_PERCENT},
};

static int compare(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static uint64_t window_median(const struct trend *trend, enum measure measure, size_t from_percent)
{
    enum {
        COUNT = TREND_SAMPLES * WINDOW_PERCENT / 100
    };
    uint64_t values[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        values[i] = trend->samples[TREND_SAMPLES * from_percent / 100 + i][measure];
    qsort(values, COUNT, sizeof values[0], compare);
    return values[COUNT / 2];
}

static struct short_text show(enum measure measure, uint64_t value)
{
    if (measures[measure].is_bytes)
        return text_bytes(value);
    struct short_text number;
    snprintf(number.text, sizeof number.text, "%" PRIu64, value);
    return number;
}

bool trend_judge(const struct trend *trend, struct failure *failure)
{
    bool flat = true;
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        const char *name = measures[measure].name;
        uint64_t early = window_median(trend, measure, measures[measure].early_percent);
        uint64_t late = window_median(trend, measure, measures[measure].late_percent);
        printf("%s: %s early, %s late\n", name, show(measure, early).text,
               show(measure, late).text);
        if (early == 0 || late == 0)
            flat = fail(failure, SYSTEM, "/proc does not show %s", name);
        else if (late > early + early * TOLERANCE_PERCENT / 100 + measures[measure].slack)
            flat = fail(failure, SYSTEM, "%s grew", name);
    }
    return flat;
}
