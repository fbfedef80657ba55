/* The sockets alone are enough for a client, and one that breaks the rules harms only itself. */
#include "tests/harness/raw.h"
#include "tests/harness/session.h"

#include <sys/mman.h>
#include <sys/socket.h>

#include "proto/transport/queue_memory.h"

static void assert_daemon_works(void)
{
    session_assert_marked(&the, session_make_marked(&the, 12345), 12345);
}

static void assert_dropped(int socket, const char *part)
{
    Xpud__Reply *farewell = raw_receive(socket, &xpud__reply__descriptor, NULL);
    ck_assert(farewell && farewell->id == 0 && farewell->failure);
    assert_contains(farewell->failure->message, part);
    message_free(farewell);
    ck_assert_ptr_null(raw_receive(socket, &xpud__reply__descriptor, NULL));
    close(socket);
}

struct increment {
    Xpud__Job job;
    Xpud__Launch launch;
    uint64_t items;
    uint64_t address;
    Xpud__ArgKind kind;
    Xpud__Type type;
    uint32_t size;
};

static void increment_init(struct increment *increment, const struct raw_client *client,
                           uint64_t address)
{
    *increment = (struct increment){XPUD__JOB__INIT,
                                    XPUD__LAUNCH__INIT,
                                    1,
                                    address,
                                    XPUD__ARG_KIND__ARG_POINTER,
                                    XPUD__TYPE__TYPE_UNKNOWN,
                                    8};
    Xpud__Launch *launch = &increment->launch;
    raw_load_kernel(client, BASIC_BUNDLE, "increment", launch);
    launch->n_global = launch->n_arg_kinds = launch->n_arg_types = launch->n_arg_sizes = 1;
    launch->global = &increment->items;
    launch->arg_kinds = &increment->kind;
    launch->arg_types = &increment->type;
    launch->arg_sizes = &increment->size;
    launch->arg_data = (ProtobufCBinaryData){8, (uint8_t *)&increment->address};
    increment->job.body_case = XPUD__JOB__BODY_LAUNCH;
    increment->job.launch = launch;
}

START_TEST(jobs_run_over_the_socket)
{
    struct raw_client client = raw_client_open(&shared_daemon);
    uint32_t *count = address_to_pointer(raw_lease(&client, XPUD__MEMORY_KIND__MEMORY_SHARED));
    struct increment increment;
    increment_init(&increment, &client, (uintptr_t)count);
    int queue = raw_open_queue(&client, false);

    enum {
        JOBS = 500
    };
    for (int i = 0; i < JOBS; i++)
        raw_send(queue, &increment.job.base, -1);
    for (uint64_t sequence = 1; sequence <= JOBS; sequence++) {
        Xpud__QueueMessage *message = raw_receive(queue, &xpud__queue_message__descriptor, NULL);
        const Xpud__Completion *completion = message->completion;
        ck_assert(completion->sequence == sequence && !completion->failure && completion->measured);
        message_free(message);
    }
    ck_assert_uint_eq(*count, JOBS);
    close(queue);
    close(client.socket);
}
END_TEST

/* Each on a queue of its own, since the first failure stops a queue. */
static void assert_job_refused(const struct raw_client *client, const Xpud__Job *job,
                               Xpud__Code code, const char *part)
{
    int queue = raw_open_queue(client, false);
    raw_run(queue, job, code, part);
    raw_run(queue, job, XPUD__CODE__CANCELLED, "earlier job");
    close(queue);
}

START_TEST(the_worker_checks_launches_itself)
{
    uint32_t *theirs = session_make_marked(&the, 5);
    struct raw_client client = raw_client_open(&shared_daemon);
    struct increment bad;
    increment_init(&bad, &client, (uintptr_t)theirs);
    assert_job_refused(&client, &bad.job, XPUD__CODE__BAD_POINTER, "not in this context's memory");

    bad.address = raw_lease(&client, XPUD__MEMORY_KIND__MEMORY_DEVICE);
    bad.size = 4000;
    assert_job_refused(&client, &bad.job, XPUD__CODE__INVALID_ARGUMENT, "has no data");
    bad.size = 8;
    bad.kind = 77;
    assert_job_refused(&client, &bad.job, XPUD__CODE__INVALID_ARGUMENT, "unknown kind");
    bad.kind = XPUD__ARG_KIND__ARG_POINTER;
    bad.items = UINT64_MAX;
    assert_job_refused(&client, &bad.job, XPUD__CODE__BAD_GEOMETRY, "limit");
    bad.launch.kernel = 1000;
    assert_job_refused(&client, &bad.job, XPUD__CODE__NOT_FOUND, "no kernel 1000");

    close(client.socket);
    session_assert_marked(&the, theirs, 5);
}
END_TEST

START_TEST(the_worker_checks_copies_itself)
{
    struct raw_client client = raw_client_open(&shared_daemon);
    Xpud__Copy copy = XPUD__COPY__INIT;
    Xpud__Job job = XPUD__JOB__INIT;
    job.submitted_ns = 1;
    assert_job_refused(&client, &job, XPUD__CODE__PROTOCOL, "unknown kind");

    job.body_case = XPUD__JOB__BODY_COPY;
    job.copy = &copy;
    copy.destination = raw_lease(&client, XPUD__MEMORY_KIND__MEMORY_HOST);
    copy.source = (uintptr_t)session_make_marked(&the, 5);
    copy.size = 4;
    assert_job_refused(&client, &job, XPUD__CODE__BAD_POINTER, "source");
    copy.source = raw_lease(&client, XPUD__MEMORY_KIND__MEMORY_DEVICE) + 1;
    copy.size = SLAB_UNIT_BYTES;
    assert_job_refused(&client, &job, XPUD__CODE__BAD_POINTER, "past the end");
    Xpud__Region region = XPUD__REGION__INIT;
    copy.region = &region;
    copy.size = 4;
    region.rows = 2;
    region.slices = 1;
    region.source_row_pitch = SLAB_UNIT_BYTES;
    assert_job_refused(&client, &job, XPUD__CODE__BAD_POINTER, "past the end");
    region.rows = 1ULL << 62;
    assert_job_refused(&client, &job, XPUD__CODE__INVALID_ARGUMENT, "64 bits");
    close(client.socket);
    assert_daemon_works();
}
END_TEST

START_TEST(bad_requests_are_refused_and_the_connection_goes_on)
{
    struct raw_client owner = raw_client_open(&shared_daemon);
    struct raw_client client = raw_client_open(&shared_daemon);
    Xpud__LeaseSlab lease = XPUD__LEASE_SLAB__INIT;
    Xpud__Request *request = &RAW_REQUEST(LEASE_SLAB, lease_slab, &lease);
    lease.context = owner.context;
    lease.kind = XPUD__MEMORY_KIND__MEMORY_HOST;
    lease.size = 1;
    raw_expect_refusal(client.socket, request, -1, XPUD__CODE__NOT_FOUND, "no context");
    lease.context = client.context;
    lease.size = UINT64_MAX;
    raw_expect_refusal(client.socket, request, -1, XPUD__CODE__OUT_OF_MEMORY, "no device has");
    lease.kind = 42;
    raw_expect_refusal(client.socket, request, -1, XPUD__CODE__INVALID_ARGUMENT, "42");

    Xpud__ReturnSlab slab = XPUD__RETURN_SLAB__INIT;
    slab.context = client.context;
    slab.address = raw_lease(&owner, XPUD__MEMORY_KIND__MEMORY_DEVICE);
    raw_expect_refusal(client.socket, &RAW_REQUEST(RETURN_SLAB, return_slab, &slab), -1,
                       XPUD__CODE__BAD_POINTER, "no slab");

    struct failure failure;
    Xpud__ContextHandle handle = XPUD__CONTEXT_HANDLE__INIT;
    handle.context = client.context;
    request = &RAW_REQUEST(LOAD_MODULE, load_module, &handle);
    int unsealed = memfd_new("unsealed", &failure);
    raw_expect_refusal(client.socket, request, unsealed, XPUD__CODE__INVALID_ARGUMENT, "sealed");
    raw_expect_refusal(client.socket, request, -1, XPUD__CODE__INVALID_ARGUMENT, "sealed");
    ck_assert_int_eq(ftruncate(unsealed, LIMIT_MODULE_BYTES + 1), 0);
    assert_succeeds(memfd_seal_content(unsealed, &failure));
    raw_expect_refusal(client.socket, request, unsealed, XPUD__CODE__LIMIT, "limit");
    raw_expect_refusal(client.socket, &(Xpud__Request)XPUD__REQUEST__INIT, -1,
                       XPUD__CODE__UNSUPPORTED, "does not know");

    ck_assert_uint_ne(raw_lease(&client, XPUD__MEMORY_KIND__MEMORY_DEVICE), 0);
    close(unsealed);
    close(client.socket);
    close(owner.socket);
}
END_TEST

START_TEST(a_broken_protocol_ends_only_that_connection)
{
    static const char zeros[LIMIT_PACKET_BYTES + 1];
    int socket = raw_connect(&shared_daemon);
    ck_assert_int_eq(send(socket, "\xff\xff\xff", 3, 0), 3);
    assert_dropped(socket, "not a valid xpud.Request");

    socket = raw_connect(&shared_daemon);
    ck_assert_int_eq(send(socket, zeros, sizeof zeros, 0), sizeof zeros);
    assert_dropped(socket, "over the limit of 65536 bytes");

    Xpud__Empty empty = XPUD__EMPTY__INIT;
    Xpud__Request early = RAW_REQUEST(GET_STATUS, get_status, &empty);
    early.id = 1;
    socket = raw_open_socket(&shared_daemon);
    raw_send(socket, &early.base, STDIN_FILENO);
    assert_dropped(socket, "must be hello");
    assert_daemon_works();
}
END_TEST

START_TEST(unknown_fields_do_not_reach_the_worker)
{
    /* A length, then filler. */
    static uint8_t padding[LIMIT_PACKET_BYTES - 20] = {0xe9, 0xff, 0x03};
    int worker = daemon_worker_pid(&shared_daemon);
    struct raw_client client = raw_client_open(&shared_daemon);
    ProtobufCMessageUnknownField field = {99, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED, sizeof padding,
                                          padding};
    Xpud__OpenQueue open = XPUD__OPEN_QUEUE__INIT;
    open.context = client.context;
    open.base.n_unknown_fields = 1;
    open.base.unknown_fields = &field;
    raw_expect_success(client.socket, &RAW_REQUEST(OPEN_QUEUE, open_queue, &open));
    ck_assert_int_eq(daemon_worker_pid(&shared_daemon), worker);
    close(client.socket);
}
END_TEST

START_TEST(a_newer_client_is_told_our_version)
{
    int socket = raw_open_socket(&shared_daemon);
    Xpud__Hello hello = XPUD__HELLO__INIT;
    hello.protocol_version = 1000;
    Xpud__Reply *reply = raw_call(socket, &RAW_REQUEST(HELLO, hello, &hello), -1, NULL);
    ck_assert_uint_eq(reply->welcome->protocol_version, PROTOCOL_VERSION);
    message_free(reply);
    close(socket);
}
END_TEST

START_TEST(a_client_that_never_reads_is_dropped)
{
    int socket = raw_connect(&shared_daemon);
    Xpud__Empty empty = XPUD__EMPTY__INIT;
    Xpud__Request request = RAW_REQUEST(LIST_DEVICES, list_devices, &empty);
    request.id = 1;
    struct failure failure;
    int sent = 0;
    while (sent < 100 * LIMIT_QUEUED_REPLIES &&
           wire_send(socket, &request.base, NULL, 0, &failure) == WIRE_OK)
        sent++;
    ck_assert_int_lt(sent, 100 * LIMIT_QUEUED_REPLIES);
    close(socket);
    wait_until(strstr(daemon_log(&shared_daemon), "replies unread"));
    assert_daemon_works();
}
END_TEST

START_TEST(a_damaged_ring_ends_only_its_queue)
{
    struct raw_client client = raw_client_open(&shared_daemon);
    int queue = raw_open_queue(&client, true);
    int ring_fd;
    message_free(raw_receive(queue, &xpud__queue_message__descriptor, &ring_fd));
    struct failure failure;
    struct queue_ring *ring = memfd_map(ring_fd, sizeof *ring, PROT_READ | PROT_WRITE, &failure);
    ck_assert_ptr_nonnull(ring);
    ck_assert_int_lt(ftruncate(ring_fd, 0), 0);

    memset(ring->data, 0xff, 64);
    ring->header.written = 64;
    send(queue, "\x08\x01", 2, MSG_NOSIGNAL);
    ck_assert_ptr_null(raw_receive(queue, &xpud__queue_message__descriptor, NULL));
    close(ring_fd);
    close(queue);
    close(client.socket);
    assert_daemon_works();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("protocol");
    TCase *tcase = session_case(suite, "protocol");
    tcase_add_test(tcase, jobs_run_over_the_socket);
    tcase_add_test(tcase, the_worker_checks_launches_itself);
    tcase_add_test(tcase, the_worker_checks_copies_itself);
    tcase_add_test(tcase, bad_requests_are_refused_and_the_connection_goes_on);
    tcase_add_test(tcase, a_broken_protocol_ends_only_that_connection);
    tcase_add_test(tcase, unknown_fields_do_not_reach_the_worker);
    tcase_add_test(tcase, a_newer_client_is_told_our_version);
    tcase_add_test(tcase, a_client_that_never_reads_is_dropped);
    tcase_add_test(tcase, a_damaged_ring_ends_only_its_queue);
    return suite;
}
