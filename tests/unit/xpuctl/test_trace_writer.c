/* Jobs drawn as events for a trace viewer. */
#include "client/xpuctl/history/trace_writer.h"

#include <math.h>
#include <stdlib.h>

#include "client/xpuctl/output/json.h"
#include "proto/base/util.h"
#include "tests/support/test.h"

#define ORIGIN_NS 1774828800123456789LL
#define DAY_NS 86400000000000LL
#define NONE (-1)

static struct failure failure;

struct step {
    uint64_t queue;
    char *kind;
    char *status;
    int64_t at_ns;       /* after the origin */
    int64_t duration_ns; /* NONE if not measured */
    int64_t drawn_ns;    /* NONE for an instant */
};

/* Returns the events that are not names. Steps are the newest first. */
static json_t *draw(const struct step *steps, size_t count)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    ck_assert_ptr_nonnull(out);
    struct trace_writer writer;
    trace_writer_init(&writer, out, ORIGIN_NS);
    for (size_t i = 0; i < count; i++) {
        Xpud__JobRow job = XPUD__JOB_ROW__INIT;
        job.client = 1ULL << 50;
        job.queue = steps[i].queue;
        job.kind = steps[i].kind;
        job.status = steps[i].status;
        job.measured = steps[i].duration_ns != NONE;
        job.started_ns = job.measured ? ORIGIN_NS + steps[i].at_ns : 0;
        job.submitted_ns = ORIGIN_NS + steps[i].at_ns - (job.measured ? 7 : 0);
        job.duration_ns = job.measured ? (uint64_t)steps[i].duration_ns : 0;
        assert_succeeds(trace_writer_add(&writer, &job, &failure));
    }
    assert_succeeds(trace_writer_end(&writer, "", &failure));
    trace_writer_fini(&writer);
    fclose(out);

    json_t *document = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
    ck_assert_msg(document, "%s", text);
    free(text);
    const json_t *all = json_object_get(document, "traceEvents");
    json_t *events = json_array();
    for (size_t i = 0; i < json_array_size(all); i++) {
        if (json_object_get(json_array_get(all, i), "cat"))
            json_array_append(events, json_array_get(all, i));
    }
    json_decref(document);
    return events;
}

/* Through a double, as a viewer reads it. */
static int64_t read_ns(const json_t *event, const char *key)
{
    const json_t *value = json_object_get(event, key);
    return value ? llround(json_number_value(value) * 1000) : NONE;
}

static void assert_drawn(const struct step *steps, size_t count)
{
    json_t *events = draw(steps, count);
    ck_assert_uint_eq(json_array_size(events), count);
    for (size_t i = 0; i < count; i++) {
        const json_t *event = json_array_get(events, i);
        ck_assert_str_eq(json_string_value(json_object_get(event, "ph")),
                         steps[i].drawn_ns == NONE ? "i" : "X");
        ck_assert_int_eq(read_ns(event, "ts"), steps[i].at_ns);
        ck_assert_int_eq(read_ns(event, "dur"), steps[i].drawn_ns);
        const json_t *duration = json_object_get(json_object_get(event, "args"), "duration_ns");
        ck_assert_int_eq(duration ? json_integer_value(duration) : NONE, steps[i].duration_ns);
    }
    json_decref(events);
}

START_TEST(nanoseconds_survive_a_month)
{
    static const struct step steps[] = {
        {1, "kernel", "ok", 30 * DAY_NS + 1, 3, 3},
        {1, "kernel", "ok", 1001, 2050, 2050},
        {1, "kernel", "ok", 0, 0, 0},
    };
    assert_drawn(steps, LENGTH(steps));
}
END_TEST

START_TEST(slices_of_a_track_never_overlap)
{
    static const struct step steps[] = {
        {1, "copy", "ok", 5000, 100, 100},  {2, "copy", "ok", 4000, 9000, 9000}, /* another track */
        {1, "copy", "ok", 4000, 1500, 999}, /* runs into the next */
        {1, "copy", "ok", 3000, 1000, 999}, /* touches it */
        {1, "copy", "ok", 3000, 10, NONE},  /* starts with it */
        {1, "copy", "ok", 4500, 10, NONE},  /* before the clock was set back */
        {1, "copy", "ok", 0, 10, 10},
    };
    assert_drawn(steps, LENGTH(steps));
}
END_TEST

START_TEST(failed_and_unmeasured_jobs_are_instants_and_take_no_room)
{
    static const struct step steps[] = {
        {1, "kernel", "job_timeout", 9000, NONE, NONE},
        {1, "kernel", "ok", 1200, NONE, NONE},
        {1, "kernel", "ok", 1100, NONE, NONE},
        {1, "batch", "ok", 1000, 5000, 5000},
    };
    assert_drawn(steps, LENGTH(steps));
    json_t *events = draw(steps, 1);
    ck_assert_str_eq(json_string_value(json_object_get(json_array_get(events, 0), "name")),
                     "kernel: job_timeout");
    json_decref(events);
}
END_TEST

START_TEST(a_stopped_job_is_an_instant_and_its_time_a_slice)
{
    json_t *events = draw(&(struct step){1, "kernel", "job_timeout", 9000, 500, NONE}, 1);
    const json_t *slice = json_array_get(events, 0);
    ck_assert_str_eq(json_string_value(json_object_get(slice, "name")),
                     "kernel, until job_timeout");
    ck_assert_int_eq(read_ns(slice, "dur"), 500);
    ck_assert_str_eq(json_string_value(json_object_get(json_array_get(events, 1), "ph")), "i");
    json_decref(events);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("timeline");
    TCase *tcase = test_case(suite, "timeline");
    tcase_add_test(tcase, nanoseconds_survive_a_month);
    tcase_add_test(tcase, slices_of_a_track_never_overlap);
    tcase_add_test(tcase, failed_and_unmeasured_jobs_are_instants_and_take_no_room);
    tcase_add_test(tcase, a_stopped_job_is_an_instant_and_its_time_a_slice);
    return suite;
}
