#include "tests/bench/sizes.h"

#include <string.h>

#include "proto/base/text.h"
#include "tests/bench/crowd.h"

#define MIB (1U << 20)

const struct size_info size_infos[SIZE_COUNT] = {
    [SIZE_LATENCY_SAMPLES] = {"latency_samples", {2000, 1000, 20}},
    [SIZE_BACKLOG_LAUNCHES] = {"backlog_launches", {SIDE_MAX_PENDING, 1000, 50}},
    [SIZE_BACKLOGS] = {"backlogs", {3, 3, 1}},
    [SIZE_REPLAYS] = {"replays", {200, 30, 2}},
    [SIZE_FEW_PROCESSES] = {"few_processes", {8, 8, 2}},
    [SIZE_MANY_PROCESSES] = {"many_processes", {MAX_MEMBERS, 64, 4}},
    [SIZE_WINDOW_MS] = {"window_ms", {150, 200, 10}},
    [SIZE_FLOOD_JOBS] = {"flood_jobs", {200, 200, 5}},
    [SIZE_EXTRA_CLIENTS] = {"extra_clients", {32, 32, 2}},
    [SIZE_COPY_BYTES] = {"copy_bytes", {256 * MIB, 64 * MIB, MIB}},
    [SIZE_COPIES] = {"copies", {2, 2, 1}},
    [SIZE_ALLOCATIONS] = {"allocations", {20000, 5000, 100}},
    [SIZE_ARRAY_BYTES] = {"array_bytes", {1024 * MIB, 64 * MIB, 2 * MIB}},
    [SIZE_ARRAY_PASSES] = {"array_passes", {20, 4, 1}},
    [SIZE_NEIGHBOUR_BYTES] = {"neighbour_bytes", {64 * MIB, 64 * MIB, MIB}},
    [SIZE_IDLE_CLIENTS] = {"idle_clients", {16, 16, 2}},
    [SIZE_IDLE_MS] = {"idle_ms", {2000, 2000, 20}},
};

/* The size whose name in braces starts the text, or SIZE_COUNT. */
static enum size size_at(const char *text)
{
    for (enum size size = 0; text[0] == '{' && size < SIZE_COUNT; size++) {
        size_t length = strlen(size_infos[size].name);
        if (strncmp(text + 1, size_infos[size].name, length) == 0 && text[1 + length] == '}')
            return size;
    }
    return SIZE_COUNT;
}

static struct short_text text_size(enum size size, uint32_t value)
{
    if (strstr(size_infos[size].name, "_bytes"))
        return text_bytes(value);
    struct short_text number;
    snprintf(number.text, sizeof number.text, "%u", value);
    return number;
}

static void print_size(char *out, size_t room, enum size size, const uint32_t *sizes)
{
    const uint32_t *values = size_infos[size].values;
    if (sizes || values[SCALE_GPU] == values[SCALE_CPU])
        snprintf(out, room, "%s", text_size(size, sizes ? sizes[size] : values[SCALE_GPU]).text);
    else
        snprintf(out, room, "%s (%s on the CPU device)", text_size(size, values[SCALE_GPU]).text,
                 text_size(size, values[SCALE_CPU]).text);
}

struct description sizes_fill_in(const char *text, const uint32_t *sizes)
{
    struct description filled = {""};
    for (size_t length = 0; *text && length + 1 < sizeof filled.text; text++) {
        enum size size = size_at(text);
        if (size == SIZE_COUNT) {
            filled.text[length++] = *text;
        } else {
            print_size(filled.text + length, sizeof filled.text - length, size, sizes);
            length = strlen(filled.text);
            text = strchr(text, '}');
        }
    }
    return filled;
}
