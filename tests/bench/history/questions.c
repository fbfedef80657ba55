#include "tests/bench/history/questions.h"

#include <stdio.h>

#include "proto/base/util.h"

#define FILTER(...)                                                                     \
    (&(Xpud__JobFilter){.base = PROTOBUF_C_MESSAGE_INIT(&xpud__job_filter__descriptor), \
                        __VA_ARGS__})

/* A profile's key, or a list's order. The first COMMON_FORMS are asked with every filter. */
static const struct question_form {
    const char *name;
    bool is_list;
    int number;
} forms[] = {
    {"kernel", false, XPUD__PROFILE_KEY__BY_KERNEL},
    {"label", false, XPUD__PROFILE_KEY__BY_LABEL},
    {"newest", true, XPUD__JOB_ORDER__ORDER_NEWEST},
    {"duration", true, XPUD__JOB_ORDER__ORDER_DURATION},
    {"wait", true, XPUD__JOB_ORDER__ORDER_WAIT},
    {"bytes", true, XPUD__JOB_ORDER__ORDER_BYTES},
    {"program", false, XPUD__PROFILE_KEY__BY_PROGRAM},
    {"user", false, XPUD__PROFILE_KEY__BY_USER},
    {"tenant", false, XPUD__PROFILE_KEY__BY_TENANT},
    {"client", false, XPUD__PROFILE_KEY__BY_CLIENT},
    {"device", false, XPUD__PROFILE_KEY__BY_DEVICE},
};

#define COMMON_FORMS 4

struct question_run {
    uv_loop_t loop;
    struct store *store;
    struct failure *failure;
    bool was_refused;
    uint64_t slowest_ns;
};

static void on_answer(const ProtobufCMessage *answer, const struct failure *failure, void *data)
{
    struct question_run *run = data;
    run->was_refused = !answer;
    if (!answer)
        *run->failure = *failure;
}

static bool ask(struct question_run *run, const struct question_form *form, Xpud__JobFilter *filter)
{
    Xpud__ListJobs list = XPUD__LIST_JOBS__INIT;
    list.filter = filter;
    list.order = (Xpud__JobOrder)form->number;
    list.limit = LIMIT_LISTED_JOBS;
    Xpud__GetProfile profile = XPUD__GET_PROFILE__INIT;
    profile.filter = filter;
    profile.key = (Xpud__ProfileKey)form->number;

    uint64_t start_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    if (!(form->is_list
              ? store_list_jobs(run->store, &list, NULL, on_answer, run, run->failure)
              : store_get_profile(run->store, &profile, NULL, on_answer, run, run->failure)))
        return false;
    uv_run(&run->loop, UV_RUN_DEFAULT);
    uint64_t taken_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns;
    run->slowest_ns = MAX(run->slowest_ns, taken_ns);
    printf(" %8.2f", (double)taken_ns / NS_PER_S);
    return !run->was_refused;
}

/* Most of the filters pass nearly every job, or none, because those cost most. */
static bool ask_with_each_filter(struct question_run *run, int64_t since_ns, int64_t until_ns)
{
    uint32_t devices[] = {0, 1};
    const struct {
        const char *name;
        size_t form_count;
        Xpud__JobFilter *filter;
    } rows[] = {
        {"none", LENGTH(forms), NULL},
        {"since, until", COMMON_FORMS, FILTER(.since_ns = since_ns, .until_ns = until_ns)},
        {"tenant", COMMON_FORMS, FILTER(.tenant = "render")},
        {"client", COMMON_FORMS, FILTER(.client = 7)},
        {"pid", COMMON_FORMS, FILTER(.pid = 1007)},
        {"program", COMMON_FORMS, FILTER(.program = "*e*")},
        {"kernel", COMMON_FORMS, FILTER(.kernel = "stage_*")},
        {"label, one", COMMON_FORMS, FILTER(.label = "request 77")},
        {"label, any", COMMON_FORMS, FILTER(.label = "*e* *")},
        {"status", COMMON_FORMS, FILTER(.status = "failed")},
        {"kind", COMMON_FORMS, FILTER(.kind = "kernel")},
        {"device", COMMON_FORMS, FILTER(.n_devices = 2, .devices = devices)},
        {"min-duration", COMMON_FORMS, FILTER(.min_duration_ns = 1)},
        {"together", LENGTH(forms),
         FILTER(.since_ns = since_ns, .until_ns = until_ns, .program = "*", .kernel = "stage_*",
                .label = "*e* *", .status = "ok", .kind = "kernel", .n_devices = 2,
                .devices = devices, .min_duration_ns = 1)},
    };
    printf("  %-12s", "filter");
    for (size_t i = 0; i < LENGTH(forms); i++)
        printf(" %8s", forms[i].name);
    bool done = true;
    for (size_t i = 0; done && i < LENGTH(rows); i++) {
        printf("\n  %-12s", rows[i].name);
        for (size_t j = 0; done && j < rows[i].form_count; j++)
            done = ask(run, &forms[j], rows[i].filter);
    }
    putchar('\n');
    return done;
}

bool questions_ask_all(const char *folder, int64_t since_ns, int64_t until_ns, uint64_t *slowest_ns,
                       struct failure *failure)
{
    struct question_run run = {.failure = failure};
    if (uv_loop_init(&run.loop) != 0)
        return fail(failure, SYSTEM, "cannot make an event loop");
    run.store = store_open(&run.loop, folder, failure);
    bool done = run.store && ask_with_each_filter(&run, since_ns, until_ns);
    store_close(run.store);
    uv_run(&run.loop, UV_RUN_DEFAULT);
    uv_loop_close(&run.loop);
    *slowest_ns = run.slowest_ns;
    return done;
}
