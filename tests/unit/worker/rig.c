#include "tests/unit/worker/rig.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "daemon/worker/engine/dispatch.h"
#include "daemon/worker/engine/ending.h"

#define CONTEXT_ID 1
#define QUEUE_ID 1

const Xpud__DeviceProperties rig_device_properties = {
    .max_parameter_size = LIMIT_ARG_BYTES,
    .max_work_group_size = 256,
    .n_max_work_item_sizes = 3,
    .max_work_item_sizes = (uint32_t[]){256, 256, 64},
    .n_max_work_groups = 3,
    .max_work_groups = (uint32_t[]){INT32_MAX, 65535, 65535},
};

static Xpud__Param *params[] = {
    &(Xpud__Param){.name = "out",
                   .type_name = "void*",
                   .kind = XPUD__ARG_KIND__ARG_POINTER,
                   .lanes = 1,
                   .size = 8},
    &(Xpud__Param){.name = "value",
                   .type_name = "uint",
                   .kind = XPUD__ARG_KIND__ARG_VALUE,
                   .lanes = 1,
                   .size = 4},
};
const Xpud__Kernel rig_kernel = {
    .name = "kernel", .n_params = LENGTH(params), .params = params, .max_group_size = 256};
static Xpud__Kernel *kernels[] = {(Xpud__Kernel *)&rig_kernel};

/* What the client and the supervisor hold, and so what outlives a worker. */
static struct {
    const struct backend *backend;
    int ring_fd;
    int file_fd;
    struct queue_ring *ring_memory;
    struct queue_file *file;
    struct ring jobs;
    bool granted[FAKE_RESOURCE_COUNT];
} client;

static struct {
    struct queue_set queues;
    uv_loop_t loop;
    int peer_fds[2]; /* the other ends of the worker's two sockets */
    struct worker_device device;
    struct map contexts;
    struct worker_context *context;
    struct backend_module modules[FAKE_RESOURCE_COUNT];
    struct kernel_code kernel_code[FAKE_RESOURCE_COUNT];
    struct resource resources[FAKE_RESOURCE_COUNT];
    struct resource instance_code;
    struct resource instance_variables;
} worker;

static struct failure failure;

static void must(bool succeeded)
{
    if (succeeded)
        return;
    fprintf(stderr, "the rig broke: %s\n", failure.message);
    abort();
}

static void describe_resources(void)
{
    for (unsigned i = 0; i < FAKE_RESOURCE_COUNT; i++) {
        worker.modules[i].resource = i;
        worker.kernel_code[i].module = &worker.modules[i];
        if (i < FAKE_SLAB_COUNT)
            worker.resources[i] = (struct resource){
                .id = i,
                .kind = RESOURCE_SLAB,
                .memory = {.address = fake_slab_address(i), .size = FAKE_SLAB_BYTES}};
        else
            worker.resources[i] =
                (struct resource){.id = i,
                                  .kind = RESOURCE_MODULE,
                                  .module = {.kernels = kernels,
                                             .kernel_code = &worker.kernel_code[i],
                                             .kernel_count = LENGTH(kernels)}};
    }
    worker.instance_code = worker.resources[MODULE_INSTANCE];
    worker.instance_variables.memory.address = RIG_VARIABLES_ADDRESS;
    worker.resources[MODULE_INSTANCE] = (struct resource){.id = MODULE_INSTANCE,
                                                          .kind = RESOURCE_INSTANCE,
                                                          .code = &worker.instance_code,
                                                          .variables = &worker.instance_variables};
}

/* Returns the worker's end. */
static int open_socket(int *peer_fd)
{
    int sockets[2];
    must(wire_socket_pair(sockets, &failure));
    *peer_fd = sockets[0];
    return sockets[1];
}

static void open_queue(void)
{
    Xpud__StartQueue start = XPUD__START_QUEUE__INIT;
    start.context = CONTEXT_ID;
    start.queue = QUEUE_ID;
    start.ring = true;
    start.timing = XPUD__TIMING__TIMING_BATCHES; /* so that the backend has the recordings */
    struct fd_list fds = {.count = QUEUE_FD_OUTPUT};
    fds.fds[QUEUE_FD_SOCKET] = open_socket(&worker.peer_fds[1]);
    fds.fds[QUEUE_FD_RING] = fcntl(client.ring_fd, F_DUPFD_CLOEXEC, 0);
    fds.fds[QUEUE_FD_FILE] = fcntl(client.file_fd, F_DUPFD_CLOEXEC, 0);
    must(context_open_queue(worker.context, &start, &fds, &failure));
    fd_list_close(&fds);
}

static void start_worker(void)
{
    /* The loop runs only to close handles, so no callback is needed. */
    static const struct channel_ops no_callbacks;
    memset(&worker, 0, sizeof worker);
    worker.device.backend = client.backend;
    worker.device.properties = &rig_device_properties;
    must(uv_loop_init(&worker.loop) == 0);
    struct channel *supervisor = channel_new(&worker.loop, open_socket(&worker.peer_fds[0]),
                                             &no_callbacks, &worker, &failure);
    int journal_fd = memfd_new_sized("journal", sizeof(struct journal_memory), &failure);
    must(supervisor && journal_fd >= 0 &&
         queue_set_init(&worker.queues, &worker.loop, supervisor, &worker.device, &failure) &&
         journal_writer_init(&worker.queues.journal, journal_fd, &failure) &&
         context_open(&worker.contexts, &worker.queues, CONTEXT_ID, false, &failure));
    close(journal_fd);
    int seat_fd = memfd_new_sized("seat", sizeof(struct turn_page), &failure);
    must(seat_fd >= 0 && turn_seat_open(&worker.queues.seat, seat_fd, -1, &failure));
    close(seat_fd);
    atomic_store(&worker.queues.seat.page->longest_job_ns, TURN_ANY_JOB);
    worker.context = context_find(&worker.contexts, CONTEXT_ID, &failure);
    describe_resources();
    for (unsigned i = 0; i < FAKE_RESOURCE_COUNT; i++) {
        if (client.granted[i])
            rig_grant(i);
    }
    open_queue();
}

/* Like a death, this writes nothing more to the queue's shared memory. */
static void end_worker(void)
{
    queue_free(map_remove(&worker.context->queues, QUEUE_ID));
    context_close(worker.context, 0);
    map_fini(&worker.contexts);
    channel_free(worker.queues.supervisor);
    queue_set_fini(&worker.queues);
    uv_run(&worker.loop, UV_RUN_DEFAULT);
    must(uv_loop_close(&worker.loop) == 0);
    for (size_t i = 0; i < LENGTH(worker.peer_fds); i++)
        close(worker.peer_fds[i]);
}

void rig_open(const struct backend *backend)
{
    const int protection = PROT_READ | PROT_WRITE;
    fake_device = (struct fake_device){0};
    client.backend = backend;
    client.ring_fd = memfd_new_sized("ring", sizeof *client.ring_memory, &failure);
    client.file_fd = memfd_new_sized("file", QUEUE_FILE_BYTES, &failure);
    client.ring_memory =
        memfd_map(client.ring_fd, sizeof *client.ring_memory, protection, &failure);
    client.file = memfd_map(client.file_fd, sizeof *client.file, protection, &failure);
    must(client.ring_memory && client.file);
    ring_init(&client.jobs, &client.ring_memory->header, client.ring_memory->data,
              QUEUE_RING_BYTES);
    for (unsigned i = 0; i < FAKE_RESOURCE_COUNT; i++)
        client.granted[i] = true;
    start_worker();
}

void rig_close(void)
{
    end_worker();
    munmap(client.ring_memory, sizeof *client.ring_memory);
    munmap(client.file, sizeof *client.file);
    close(client.ring_fd);
    close(client.file_fd);
}

void rig_replace_worker(void)
{
    end_worker();
    start_worker();
}

/* The label of a step's Job is ignored, so it can serve as padding. */
static size_t pack_with_padding(Xpud__Step *step, size_t padding, uint8_t *packed)
{
    static char label[LIMIT_JOB_BYTES / 2];
    must(padding < sizeof label);
    memset(label, 'x', padding);
    label[padding] = '\0';
    Xpud__Job job = XPUD__JOB__INIT;
    job.label = label;
    job.body_case = XPUD__JOB__BODY_STEP;
    job.step = step;
    return xpud__job__pack(&job, packed);
}

size_t rig_pack_step(struct rig_step step, uint8_t packed[LIMIT_JOB_BYTES])
{
    uint8_t args[sizeof step.address + sizeof step.value];
    memcpy(mempcpy(args, &step.address, sizeof step.address), &step.value, sizeof step.value);
    Xpud__Launch launch = XPUD__LAUNCH__INIT;
    launch.module = step.module;
    launch.n_global = 1;
    launch.global = (uint64_t[]){step.size};
    launch.n_arg_kinds = launch.n_arg_types = launch.n_arg_sizes = LENGTH(params);
    launch.arg_kinds = (Xpud__ArgKind[]){XPUD__ARG_KIND__ARG_POINTER, XPUD__ARG_KIND__ARG_VALUE};
    launch.arg_types = (Xpud__Type[]){XPUD__TYPE__TYPE_UNKNOWN, XPUD__TYPE__TYPE_UNKNOWN};
    launch.arg_sizes = (uint32_t[]){sizeof step.address, sizeof step.value};
    launch.arg_data = (ProtobufCBinaryData){sizeof args, args};

    Xpud__Copy copy = XPUD__COPY__INIT;
    Xpud__Fill fill = XPUD__FILL__INIT;
    copy.destination = fill.destination = step.address;
    copy.size = fill.size = step.size;
    copy.source = step.source;
    fill.pattern = (ProtobufCBinaryData){1, (uint8_t *)&step.value};

    Xpud__Step message = XPUD__STEP__INIT;
    message.recording = step.recording;
    message.index = step.index;
    message.first = step.first;
    if (step.kind == JOB_KIND_KERNEL) {
        message.body_case = XPUD__STEP__BODY_LAUNCH;
        message.launch = &launch;
    } else if (step.kind == JOB_KIND_COPY) {
        message.body_case = XPUD__STEP__BODY_COPY;
        message.copy = &copy;
    } else {
        message.body_case = XPUD__STEP__BODY_FILL;
        message.fill = &fill;
    }
    return pack_with_padding(&message, step.padding, packed);
}

size_t rig_pack_replay(uint32_t recording, uint8_t packed[LIMIT_JOB_BYTES])
{
    Xpud__Replay replay = XPUD__REPLAY__INIT;
    replay.recording = recording;
    Xpud__Job job = XPUD__JOB__INIT;
    job.body_case = XPUD__JOB__BODY_REPLAY;
    job.replay = &replay;
    return xpud__job__pack(&job, packed);
}

void rig_send(const uint8_t *packed, size_t size)
{
    if (!ring_has_room(&client.jobs, size)) {
        fake_device.is_busy = false;
        rig_run();
        must(ring_has_room(&client.jobs, size) || fail(&failure, LIMIT, "the ring stays full"));
    }
    ring_write(&client.jobs, packed, size);
    ring_publish(&client.jobs, client.jobs.cursor);
}

void rig_run(void)
{
    static const struct retirement not_retiring;
    struct worker_queue *queue = map_find(&worker.context->queues, QUEUE_ID);
    struct ring_header *journal = &worker.queues.journal.memory->header;
    for (bool progressed = true; progressed;) {
        progressed = ending_collect_jobs(queue, monotonic_ns());
        progressed |= dispatch_start_jobs(queue, &not_retiring);
        context_clean_up(worker.context);
        atomic_store(&journal->read, atomic_load(&journal->written));
    }
}

void rig_grant(enum fake_resource resource)
{
    client.granted[resource] = true;
    must(grants_add(&worker.context->grants, &worker.resources[resource], &failure));
}

void rig_revoke(enum fake_resource resource)
{
    client.granted[resource] = false;
    context_revoke(worker.context, &worker.resources[resource]);
}

bool rig_is_granted(enum fake_resource resource)
{
    return client.granted[resource];
}

bool rig_is_in_use(enum fake_resource resource)
{
    return worker.resources[resource].users > 0;
}

const struct completion_page *rig_completion_page(void)
{
    return &client.file->page;
}

uint64_t rig_step_log_bytes(void)
{
    return atomic_load(&client.file->state.step_log_end) % STEP_LOG_HALF_BYTES;
}
