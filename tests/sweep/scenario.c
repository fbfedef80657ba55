#include "tests/sweep/scenario.h"

#include <signal.h>
#include <xpud.h>

#include "tests/harness/raw.h"
#include "tests/sweep/board.h"

#define WORDS 1024
#define BYTES (WORDS * sizeof(uint32_t))
#define MARK 41
#define BACKLOG 8
#define RESULT (MARK + 1 + BACKLOG)
#define BUFFER_NAME "swept"
#define PATIENCE_NS (20 * NS_PER_S)

struct scenario_run {
    const char *round;
    struct failure *failure;
    struct failure earlier_error;
    xpud_connection *connection;
    xpud_context *context;
    xpud_context *reader;
    xpud_module *module;
    xpud_queue *queues[2]; /* the second takes its jobs in batches */
    xpud_recording *recording;
    uint32_t *host;
    uint32_t *device;
    uint32_t *shared;
    int tasks_submitted;
    atomic_int tasks_called;
    uint32_t seen_by_task;
};

#define EXPECT(run, condition) \
    ck_assert_msg(condition, "%s (%s): expected %s", (run)->round, board->fired_at, #condition)

/*
 * Whether an error wrongly blames the client. The scenarios make no mistakes, and no message is
 * ever damaged.
 */
static bool blames_the_client(Xpud__Code code, const char *sentence)
{
    return code == XPUD__CODE__INVALID_ARGUMENT || code == XPUD__CODE__NOT_FOUND ||
           code == XPUD__CODE__BAD_POINTER || code == XPUD__CODE__BAD_MODULE ||
           code == XPUD__CODE__EXISTS || strstr(sentence, "a valid xpud.");
}

static bool note_error(const struct scenario_run *run, const char *call, Xpud__Code code,
                       const char *sentence)
{
    failure_set(run->failure, code, "%s: %s", call, sentence);
    bool explained = strchr(sentence, ' ') && strcmp(sentence, run->earlier_error.message) != 0;
    bool hung = code == XPUD__CODE__NOT_READY;
    ck_assert_msg(explained && !hung && !blames_the_client(code, sentence),
                  "%s (%s): %s from %.1000s", run->round, board->fired_at, code_name(code),
                  run->failure->message);
    return false;
}

static bool succeeded(const struct scenario_run *run, xpud_status status, const char *call)
{
    return status == XPUD_OK || note_error(run, call, (Xpud__Code)status, xpud_last_error());
}

#define TRY(run, call) succeeded(run, call, #call)

static bool all_are(const uint32_t *words, uint32_t value)
{
    size_t matching = 0;
    while (matching < WORDS && words[matching] == value)
        matching++;
    return matching == WORDS;
}

/* ---- Through libxpud ---- */

static bool open_context(struct scenario_run *run, const struct daemon *daemon)
{
    return TRY(run, xpud_connect(daemon->socket.text, &run->connection)) &&
           TRY(run, xpud_context_open(run->connection, 0, NULL, &run->context));
}

static bool load(struct scenario_run *run)
{
    struct path bundle = test_build_path("tests/kernels/basic.xpb");
    xpud_binary *binary = NULL;
    bool ok = TRY(run, xpud_module_load_file(run->context, bundle.text, NULL, &run->module)) &&
              TRY(run, xpud_module_get_binary(run->module, &binary));
    xpud_binary_free(binary);
    return ok;
}

static bool prepare(struct scenario_run *run)
{
    const xpud_alloc_options publishable = {sizeof publishable, .publishable = true};
    const xpud_queue_options batched = {sizeof batched, .profiling = XPUD_PROFILING_BATCHES};
    return TRY(run, xpud_alloc(run->context, XPUD_MEMORY_HOST, BYTES, (void **)&run->host)) &&
           TRY(run, xpud_alloc(run->context, XPUD_MEMORY_DEVICE, BYTES, (void **)&run->device)) &&
           TRY(run, xpud_alloc_with(run->context, XPUD_MEMORY_SHARED, BYTES, &publishable,
                                    (void **)&run->shared)) &&
           TRY(run, xpud_queue_open(run->context, NULL, &run->queues[0])) &&
           TRY(run, xpud_queue_open(run->context, &batched, &run->queues[1]));
}

static xpud_status look_at_host_memory(void *data, xpud_status status)
{
    struct scenario_run *run = data;
    if (status == XPUD_OK)
        run->seen_by_task = run->host[WORDS - 1];
    run->tasks_called++;
    return XPUD_OK;
}

static bool compute(struct scenario_run *run)
{
    xpud_queue *first = run->queues[0];
    xpud_queue *second = run->queues[1];
    const uint32_t mark = MARK;
    const xpud_range range = {.dimensions = 1, .global = {WORDS}};
    const xpud_arg arg = xpud_arg_pointer(run->device);
    const xpud_kernel *increment;
    xpud_event replayed;
    if (!TRY(run, xpud_module_find_kernel(run->module, "increment", &increment)) ||
        !TRY(run, xpud_recording_open(run->context, &run->recording)) ||
        !TRY(run, xpud_record_fill(run->recording, run->device, &mark, sizeof mark, BYTES)) ||
        !TRY(run, xpud_record_launch(run->recording, increment, &range, &arg, 1, NULL)) ||
        !TRY(run, xpud_replay(first, run->recording, &replayed)) ||
        !TRY(run, xpud_queue_wait_for_event(second, replayed)))
        return false;
    for (int i = 0; i < BACKLOG; i++) {
        if (!TRY(run, xpud_launch(second, increment, &range, &arg, 1, NULL)))
            return false;
    }
    if (!TRY(run, xpud_copy(second, run->host, run->device, BYTES, NULL)) ||
        !TRY(run, xpud_host_task(second, look_at_host_memory, run, NULL)))
        return false;
    run->tasks_submitted++;
    if (!TRY(run, xpud_queue_wait(second, PATIENCE_NS)))
        return false;
    EXPECT(run, run->seen_by_task == RESULT && all_are(run->host, RESULT));
    return true;
}

static bool copy_plain_memory(struct scenario_run *run)
{
    uint32_t plain[WORDS] = {0};
    EXPECT(run, all_are(run->shared, 0));
    if (!TRY(run, xpud_copy(run->queues[0], plain, run->device, BYTES, NULL)))
        return false;
    EXPECT(run, all_are(plain, RESULT));
    if (!TRY(run, xpud_copy(run->queues[0], run->shared, plain, BYTES, NULL)) ||
        !TRY(run, xpud_queue_wait(run->queues[0], PATIENCE_NS)))
        return false;
    EXPECT(run, all_are(run->shared, RESULT));
    return true;
}

static bool share(struct scenario_run *run)
{
    void *opened;
    size_t size;
    if (!TRY(run,
             xpud_buffer_publish(run->context, run->shared, BUFFER_NAME, XPUD_BUFFER_WITH_MAKER)) ||
        !TRY(run, xpud_context_open(run->connection, 0, NULL, &run->reader)) ||
        !TRY(run, xpud_buffer_open(run->reader, BUFFER_NAME, &opened, &size)))
        return false;
    EXPECT(run, opened == run->shared && size == BYTES && all_are(opened, RESULT));
    return TRY(run, xpud_free(run->reader, opened)) &&
           TRY(run, xpud_free(run->context, run->host)) && TRY(run, xpud_pool_trim(run->context));
}

static void close_all(struct scenario_run *run)
{
    xpud_queue_close(run->queues[1]);
    xpud_queue_close(run->queues[0]);
    xpud_recording_close(run->recording);
    xpud_module_unload(run->module);
    xpud_context_close(run->reader);
    xpud_context_close(run->context);
    xpud_disconnect(run->connection);
    EXPECT(run, run->tasks_called == run->tasks_submitted);
}

/* ---- Through the protocol, where the daemon may close the connection at any point ---- */

/* The reply, for message_free, if its code is the expected one. */
static Xpud__Reply *ask(const struct scenario_run *run, int socket, Xpud__Request *request,
                        Xpud__Code expected)
{
    static const struct wire_format format = {&xpud__reply__descriptor, LIMIT_REPLY_BYTES};
    void *message = NULL;
    struct fd_list fds;
    request->id = 1;
    fail(run->failure, DISCONNECTED, "the daemon closed the connection");
    if (wire_send(socket, &request->base, NULL, 0, run->failure) != WIRE_OK ||
        wire_receive(socket, &format, &message, &fds, run->failure) != WIRE_OK)
        return NULL;
    fd_list_close(&fds);

    Xpud__Reply *reply = message;
    if ((reply->failure ? reply->failure->code : XPUD__CODE__OK) == expected)
        return reply;
    EXPECT(run, reply->failure != NULL);
    note_error(run, "a request", reply->failure->code, reply->failure->message);
    message_free(reply);
    return NULL;
}

static bool tell(const struct scenario_run *run, int socket, Xpud__Request *request,
                 Xpud__Code expected)
{
    Xpud__Reply *reply = ask(run, socket, request, expected);
    message_free(reply);
    return reply != NULL;
}

static bool query(const struct scenario_run *run, int socket, uint64_t *device_bytes)
{
    Xpud__Empty empty = XPUD__EMPTY__INIT;
    Xpud__Reply *reply =
        ask(run, socket, &RAW_REQUEST(GET_STATUS, get_status, &empty), XPUD__CODE__OK);
    if (!reply)
        return false;
    /* No worker need be listed: one that has faulted twice ends with its contexts. */
    EXPECT(run, reply->status->n_devices == 1 && reply->status->n_tenants > 0);
    *device_bytes = reply->status->devices[0]->properties->global_mem_size;
    message_free(reply);

    Xpud__ListJobs list = XPUD__LIST_JOBS__INIT;
    list.limit = 2;
    reply = ask(run, socket, &RAW_REQUEST(LIST_JOBS, list_jobs, &list), XPUD__CODE__OK);
    if (!reply)
        return false;
    EXPECT(run, reply->jobs->n_jobs == 2 && reply->jobs->jobs[1]->kind[0]);
    message_free(reply);
    return true;
}

/*
 * Empties the daemon's pool, so that the next run makes its slabs afresh and a leftover slab shows
 * as a leak. It holds one slab and asks for the whole device, which makes the daemon release its
 * pool before it refuses. It then breaks the protocol, so that the held slab is not pooled in turn.
 */
static bool empty_pool(const struct scenario_run *run, int socket, uint64_t device_bytes)
{
    Xpud__OpenContext open = XPUD__OPEN_CONTEXT__INIT;
    Xpud__Reply *reply =
        ask(run, socket, &RAW_REQUEST(OPEN_CONTEXT, open_context, &open), XPUD__CODE__OK);
    if (!reply)
        return false;
    Xpud__LeaseSlab lease = XPUD__LEASE_SLAB__INIT;
    lease.context = reply->context->context;
    lease.kind = XPUD__MEMORY_KIND__MEMORY_DEVICE;
    lease.size = 1;
    message_free(reply);
    Xpud__Request *request = &RAW_REQUEST(LEASE_SLAB, lease_slab, &lease);
    if (!tell(run, socket, request, XPUD__CODE__OK))
        return false;
    lease.size = device_bytes;
    Xpud__Hello again = XPUD__HELLO__INIT;
    return tell(run, socket, request, XPUD__CODE__OUT_OF_MEMORY) &&
           tell(run, socket, &RAW_REQUEST(HELLO, hello, &again), XPUD__CODE__PROTOCOL);
}

static bool query_and_empty_pool(const struct scenario_run *run, const struct daemon *daemon)
{
    Xpud__Hello hello = XPUD__HELLO__INIT;
    hello.protocol_version = PROTOCOL_VERSION;
    uint64_t device_bytes;
    int socket = raw_open_socket(daemon);
    bool ok = tell(run, socket, &RAW_REQUEST(HELLO, hello, &hello), XPUD__CODE__OK) &&
              query(run, socket, &device_bytes) && empty_pool(run, socket, device_bytes);
    close(socket);
    return ok;
}

/* ---- The scenarios ---- */

/* A call that fails without a sentence of its own would leave this one. */
static void begin(struct scenario_run *run, const char *round, struct failure *failure)
{
    *run = (struct scenario_run){.round = round, .failure = failure};
    bool armed = atomic_exchange(&board->armed, false);
    xpud_type_size(XPUD_TYPE_UNKNOWN, NULL);
    board->armed = armed;
    fail(&run->earlier_error, INVALID_ARGUMENT, "%s", xpud_last_error());
}

bool scenario_everything(const struct daemon *daemon, const char *round, struct failure *failure)
{
    struct scenario_run run;
    begin(&run, round, failure);
    bool ok = open_context(&run, daemon) && load(&run) && prepare(&run) && compute(&run) &&
              copy_plain_memory(&run) && share(&run);
    close_all(&run);
    return ok && query_and_empty_pool(&run, daemon);
}

static bool prepare_little(struct scenario_run *run)
{
    const uint32_t mark = MARK;
    return TRY(run, xpud_alloc(run->context, XPUD_MEMORY_SHARED, BYTES, (void **)&run->shared)) &&
           TRY(run, xpud_queue_open(run->context, NULL, &run->queues[0])) &&
           TRY(run, xpud_fill(run->queues[0], run->shared, &mark, sizeof mark, BYTES, NULL)) &&
           TRY(run, xpud_queue_wait(run->queues[0], PATIENCE_NS));
}

static bool recover(struct scenario_run *run)
{
    uint32_t plain[WORDS] = {0};
    if (!TRY(run, xpud_queue_clear_error(run->queues[0])) ||
        !TRY(run, xpud_copy(run->queues[0], plain, run->shared, BYTES, NULL)))
        return false;
    EXPECT(run, all_are(plain, MARK));
    return true;
}

bool scenario_recovery(const struct daemon *daemon, const char *round, struct failure *failure)
{
    struct scenario_run run;
    begin(&run, round, failure);
    bool armed = atomic_exchange(&board->armed, false);
    EXPECT(&run, open_context(&run, daemon) && prepare_little(&run));
    int worker = daemon_worker_pid(daemon);
    board->armed = armed;

    kill(worker, SIGKILL);
    wait_until(kill(worker, 0) < 0);
    bool ok = load(&run) && recover(&run);
    /* Only a driver that refuses to take shared memory back may cost it. */
    if (!ok && board->fault.target != TARGET_BACKEND)
        EXPECT(&run, failure->code != XPUD__CODE__MEMORY_LOST);
    close_all(&run);
    return ok;
}
