#include "daemon/telemetry/histogram.h"

#include "proto/base/util.h"

static const struct {
    uint64_t most_ns;
    const char *label;
} buckets[HISTOGRAM_BUCKETS] = {
    {1 * NS_PER_US, "1e-06"},  {3 * NS_PER_US, "3e-06"},    {10 * NS_PER_US, "1e-05"},
    {30 * NS_PER_US, "3e-05"}, {100 * NS_PER_US, "0.0001"}, {300 * NS_PER_US, "0.0003"},
    {1 * NS_PER_MS, "0.001"},  {3 * NS_PER_MS, "0.003"},    {10 * NS_PER_MS, "0.01"},
    {30 * NS_PER_MS, "0.03"},  {100 * NS_PER_MS, "0.1"},    {300 * NS_PER_MS, "0.3"},
    {1 * NS_PER_S, "1"},       {3 * NS_PER_S, "3"},         {10 * NS_PER_S, "10"},
    {30 * NS_PER_S, "30"},     {100 * NS_PER_S, "100"},     {UINT64_MAX, "+Inf"},
};

void histogram_add(struct histogram *histogram, uint64_t ns)
{
    size_t bucket = 0;
    while (ns > buckets[bucket].most_ns)
        bucket++;
    histogram->counts[bucket]++;
    histogram->count++;
    histogram->sum_ns += (double)ns;
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        into->counts[i] += from->counts[i];
    into->count += from->count;
    into->sum_ns += from->sum_ns;
}

void histogram_write(FILE *out, const char *name, const struct histogram *histogram,
                     struct label *labels, size_t label_count)
{
    char series[128];
    uint64_t count = 0;
    snprintf(series, sizeof series, "%s_bucket", name);
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
        count += histogram->counts[i];
        labels[label_count] = (struct label){"le", buckets[i].label};
        exposition_sample(out, series, labels, label_count + 1, (double)count);
    }
    snprintf(series, sizeof series, "%s_sum", name);
    exposition_sample(out, series, labels, label_count, histogram->sum_ns / NS_PER_S);
    snprintf(series, sizeof series, "%s_count", name);
    exposition_sample(out, series, labels, label_count, (double)count);
}
