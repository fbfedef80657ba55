#include "daemon/supervisor/programs/program.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "daemon/supervisor/programs/charge.h"
#include "daemon/supervisor/programs/counts.h"
#include "daemon/supervisor/tenants/seats.h"
#include "proto/base/file.h"

/* Twice for each sample of the driver's figures. */
#define UPDATE_INTERVAL_MS 500

/* The arbiter's end of a seat's socket, and our copy of the program's. */
#define SEAT_FDS 2

static void on_timer(uv_timer_t *timer)
{
    struct program_table *table = timer->data;
    program_take_all_counts(table);
    list_for_each (program, &table->all, struct program, link)
        program_check_figure(program);
    if (list_is_empty(&table->all))
        uv_timer_stop(timer);
}

void program_table_init(struct program_table *table, struct worker_table *workers)
{
    table->workers = workers;
    list_init(&table->all);
    uv_timer_init(&workers->services->loop, &table->timer);
    table->timer.data = table;
}

void program_table_stop(struct program_table *table)
{
    loop_handle_close(&table->timer);
}

static struct device *find_device(const struct device_table *devices, ProtobufCBinaryData uuid,
                                  struct failure *failure)
{
    if (uuid.len != UUID_BYTES) {
        fail(failure, INVALID_ARGUMENT, "a device's UUID has %d bytes, not %zu", UUID_BYTES,
             uuid.len);
        return NULL;
    }
    for (size_t i = 0; i < devices->count; i++) {
        const Xpud__Device *description = &devices->all[i]->description;
        if (description->nvidia && memcmp(description->uuid.data, uuid.data, UUID_BYTES) == 0)
            return devices->all[i];
    }
    fail(failure, NO_DEVICE, "the daemon has no NVIDIA device %s", text_uuid(uuid.data).text);
    return NULL;
}

struct program *program_get(struct program_table *table, struct client *client,
                            const struct device_table *devices, ProtobufCBinaryData uuid,
                            struct failure *failure)
{
    struct device *device = find_device(devices, uuid, failure);
    if (!device)
        return NULL;
    const uint32_t index = device->description.index;
    struct program *program = map_find(&client->programs, index);
    if (program)
        return program;
    struct share *share = worker_table_open_share(table->workers, device, client->tenant, failure);
    if (!share)
        return NULL;
    program = malloc(sizeof *program);
    if (!program || !map_insert(&client->programs, index, program)) {
        free(program);
        fail_no_memory(failure);
        return NULL;
    }
    *program = (struct program){
        .table = table, .client = client, .device = device, .share = share, .seat_socket = -1};
    list_append(&table->all, &program->link);
    if (!uv_is_active((uv_handle_t *)&table->timer))
        uv_timer_start(&table->timer, on_timer, UPDATE_INTERVAL_MS, UPDATE_INTERVAL_MS);
    return program;
}

static bool add_seat(struct program *program, int seat[TURN_FD_COUNT], struct failure *failure)
{
    if (!tenant_add_seat(program->client->tenant, program->device, seat, failure))
        return false;
    program->seat_socket = fcntl(seat[TURN_FD_SOCKET], F_DUPFD_CLOEXEC, 3);
    if (program->seat_socket < 0) {
        fail_errno(failure, "cannot keep a seat's socket");
        close_fd(&seat[TURN_FD_PAGE]);
        close_fd(&seat[TURN_FD_SOCKET]);
        return false;
    }
    program->client->tenant->other_fds += SEAT_FDS;
    return true;
}

bool program_open(struct program *program, int page_fd, const char *label, int seat[TURN_FD_COUNT],
                  struct failure *failure)
{
    struct client *client = program->client;
    if (program->page)
        return fail(failure, EXISTS, "this client has opened device %u already",
                    program->device->description.index);
    if (!job_check_label(label, failure))
        return false;
    struct program_page *page = memfd_map(page_fd, sizeof *page, PROT_READ | PROT_WRITE, failure);
    if (!page)
        return false;
    if (!add_seat(program, seat, failure)) {
        munmap(page, sizeof *page);
        return false;
    }
    program->page = page;
    program->origin = client_job_origin(client, program->device);
    text_copy(program->label, sizeof program->label, label);
    program->counted_ns = unix_ns();
    return true;
}

/* Shutting the socket down gives up the seat, whoever else still has it open. */
static void close_device(struct program *program, bool dropped)
{
    program_take_counts(program);
    if (dropped)
        program->page->is_dismissed = true;
    munmap(program->page, sizeof *program->page);
    shutdown(program->seat_socket, SHUT_RDWR);
    close(program->seat_socket);
    program->client->tenant->other_fds -= SEAT_FDS;
}

void program_close_all(struct client *client, bool dropped)
{
    for (struct program *program; (program = map_remove_last(&client->programs));) {
        if (program->page)
            close_device(program, dropped);
        program_refund(program);
        list_remove(&program->link);
        free(program->refusal);
        free(program);
    }
    map_fini(&client->programs);
}

bool program_is_accounted(const struct program_table *table, const struct device *device,
                          uint32_t pid)
{
    list_for_each (program, &table->all, struct program, link) {
        if (program->page && program->device == device && program->origin.pid == pid)
            return true;
    }
    return false;
}
