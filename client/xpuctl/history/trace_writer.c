#include "client/xpuctl/history/trace_writer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "client/xpuctl/history/job_row.h"
#include "proto/base/util.h"

/* The gap between slices, so that they do not overlap once a reader has rounded their times. */
#define GAP_NS 1

/* Processes and tracks are numbered here, because PIDs recur and handles exceed 32 bits. */
struct client_process {
    uint32_t number;
    struct map tracks;
};

struct track {
    uint32_t number;
    uint64_t taken_from_ns; /* the start of its earliest slice so far */
};

/* Ids mostly fall from one job to the next, and a map is quickest with keys that rise. */
static uint64_t key_of(uint64_t id)
{
    return ~id;
}

int64_t trace_writer_place_ns(const Xpud__JobRow *job)
{
    return job->measured ? job->started_ns : job->submitted_ns;
}

void trace_writer_init(struct trace_writer *writer, FILE *out, int64_t origin_ns)
{
    *writer = (struct trace_writer){.out = out, .origin_ns = origin_ns};
    fputs("{\"traceEvents\":[", out);
}

/* There is no displayTimeUnit, which some releases of Perfetto take for the unit of the times. */
bool trace_writer_end(struct trace_writer *writer, const char *caveat, struct failure *failure)
{
    const struct json_member members[] = {
        {"origin_ns", json_integer(writer->origin_ns)},
        {"caveat", json_text_or_null(caveat)},
    };
    json_t *other_data = json_known_members(members, LENGTH(members));
    char *text = other_data ? json_dumps(other_data, JSON_COMPACT) : NULL;
    json_decref(other_data);
    if (!text)
        return fail_no_memory(failure);
    fprintf(writer->out, "\n],\n\"otherData\":%s}\n", text);
    free(text);
    return true;
}

void trace_writer_fini(struct trace_writer *writer)
{
    while (writer->clients.count > 0) {
        struct client_process *process = map_remove_last(&writer->clients);
        while (process->tracks.count > 0)
            free(map_remove_last(&process->tracks));
        map_fini(&process->tracks);
        free(process);
    }
    map_fini(&writer->clients);
}

/*
 * Writes one event, and takes over `rest`. `timing` holds JSON members as text, since Jansson would
 * round their decimals.
 */
static bool write_event(struct trace_writer *writer, const char *timing, json_t *rest)
{
    /* The text stays UTF-8, since Perfetto refuses the pair of escapes that stands for an emoji. */
    char *text = rest ? json_dumps(rest, JSON_COMPACT | JSON_EMBED) : NULL;
    json_decref(rest);
    if (!text)
        return false;
    fprintf(writer->out, "%s\n{%s,%s}", writer->has_events ? "," : "", timing, text);
    writer->has_events = true;
    free(text);
    return true;
}

/* Writes the event that names a process or a track, and takes over `name`. */
static bool write_name(struct trace_writer *writer, const char *what, uint32_t process,
                       uint32_t track, json_t *name)
{
    struct json_member args[] = {{"name", name}};
    struct json_member members[] = {
        {"pid", json_unsigned(process)},
        {"tid", json_unsigned(track)},
        {"name", json_string(what)},
        {"args", json_members(args, LENGTH(args))},
    };
    return write_event(writer, "\"ph\":\"M\",\"ts\":0", json_members(members, LENGTH(members)));
}

/* Adds a zeroed record of `size` bytes to the map, which owns it. */
static void *insert_new(struct map *map, uint64_t id, size_t size)
{
    void *value = calloc(1, size);
    if (value && map_insert(map, key_of(id), value))
        return value;
    free(value);
    return NULL;
}

static struct client_process *get_process(struct trace_writer *writer, const Xpud__JobRow *job)
{
    struct client_process *process = map_find(&writer->clients, key_of(job->client));
    if (process)
        return process;
    process = insert_new(&writer->clients, job->client, sizeof *process);
    if (!process)
        return NULL;
    process->number = ++writer->last_number;
    json_t *name =
        json_textf("%s (tenant %s, pid %u, client %" PRIu64 ")",
                   job->program[0] ? job->program : "unknown", job->tenant, job->pid, job->client);
    return write_name(writer, "process_name", process->number, 0, name) ? process : NULL;
}

static struct track *get_track(struct trace_writer *writer, struct client_process *process,
                               const Xpud__JobRow *job)
{
    struct track *track = map_find(&process->tracks, key_of(job->queue));
    if (track)
        return track;
    track = insert_new(&process->tracks, job->queue, sizeof *track);
    if (!track)
        return NULL;
    *track = (struct track){.number = ++writer->last_number, .taken_from_ns = UINT64_MAX};
    json_t *name = json_textf("queue %" PRIu64 " on device %u (%s)", job->queue, job->device,
                              job->device_name);
    return write_name(writer, "thread_name", process->number, track->number, name) ? track : NULL;
}

static json_t *wait_json(const Xpud__JobRow *job)
{
    int64_t wait_ns;
    if (!job->measured || __builtin_sub_overflow(job->started_ns, job->submitted_ns, &wait_ns))
        return json_null();
    return json_integer(wait_ns);
}

static json_t *args_json(const Xpud__JobRow *job)
{
    struct json_member members[] = {
        {"id", json_unsigned(job->id)},
        {"kernel", json_text_or_null(job->kernel)},
        {"label", json_text_or_null(job->label)},
        {"global", json_text_or_null(job_row_global(job).text)},
        {"local", json_text_or_null(job_row_local(job).text)},
        {"bytes", json_unsigned_if(job_row_kind_has_bytes(job->kind), job->bytes)},
        {"wait_ns", wait_json(job)},
        {"duration_ns", json_unsigned_if(job->measured, job->duration_ns)},
        {"status", json_text(job->status)},
    };
    return json_known_members(members, LENGTH(members));
}

/*
 * A queue runs one job at a time, but mapping device time onto the wall clock can make neighbours
 * overlap, and Perfetto drops such slices. So a slice is cut short of the next, and one that has no
 * room at all, as after the clock was set back, becomes an instant.
 */
static void format_timing(char *text, size_t size, struct track *track, uint64_t start_ns,
                          bool is_slice, uint64_t duration_ns)
{
    int length =
        snprintf(text, size, "\"ts\":%llu.%03llu,", start_ns / NS_PER_US, start_ns % NS_PER_US);
    text += length;
    size -= (size_t)length;
    if (!is_slice || start_ns >= track->taken_from_ns) {
        snprintf(text, size, "\"ph\":\"i\",\"s\":\"t\"");
        return;
    }
    duration_ns = MIN(duration_ns, track->taken_from_ns - start_ns - GAP_NS);
    track->taken_from_ns = start_ns;
    snprintf(text, size, "\"ph\":\"X\",\"dur\":%llu.%03llu", duration_ns / NS_PER_US,
             duration_ns % NS_PER_US);
}

/* A job that failed is an instant, so the time for which it ran is a slice of its own. */
static bool write_time_until_failure(struct trace_writer *writer, uint32_t process,
                                     struct track *track, uint64_t start_ns,
                                     const Xpud__JobRow *job)
{
    char timing[128];
    format_timing(timing, sizeof timing, track, start_ns, true, job->duration_ns);
    struct json_member members[] = {
        {"pid", json_unsigned(process)},
        {"tid", json_unsigned(track->number)},
        {"cat", json_string("stopped")},
        {"name", json_textf("%s, until %s", job->kernel[0] ? job->kernel : job->kind, job->status)},
    };
    return write_event(writer, timing, json_members(members, LENGTH(members)));
}

bool trace_writer_add(struct trace_writer *writer, const Xpud__JobRow *job, struct failure *failure)
{
    struct client_process *process = get_process(writer, job);
    struct track *track = process ? get_track(writer, process, job) : NULL;
    if (!track)
        return fail_no_memory(failure);

    bool failed = strcmp(job->status, code_name(XPUD__CODE__OK)) != 0;
    int64_t place_ns = MAX(trace_writer_place_ns(job), writer->origin_ns);
    uint64_t start_ns = (uint64_t)place_ns - (uint64_t)writer->origin_ns;
    if (failed && job->measured &&
        !write_time_until_failure(writer, process->number, track, start_ns, job))
        return fail_no_memory(failure);
    char timing[128];
    format_timing(timing, sizeof timing, track, start_ns, job->measured && !failed,
                  job->duration_ns);

    const char *name = job->kernel[0] ? job->kernel : job->kind;
    struct json_member members[] = {
        {"pid", json_unsigned(process->number)},
        {"tid", json_unsigned(track->number)},
        {"cat", json_text(job->kind)},
        {"name", failed ? json_textf("%s: %s", name, job->status) : json_text(name)},
        {"args", args_json(job)},
    };
    return write_event(writer, timing, json_members(members, LENGTH(members))) ||
           fail_no_memory(failure);
}
