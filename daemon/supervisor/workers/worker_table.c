#include "daemon/supervisor/workers/worker_table.h"

#include <stdlib.h>

#define CHECK_INTERVAL_MS 1000

void worker_table_init(struct worker_table *table, struct services *services,
                       const struct worker_table_events *events, void *owner)
{
    *table = (struct worker_table){.services = services, .events = events, .owner = owner};
    list_init(&table->all);
    list_init(&table->residences);
    list_init(&table->compilations);
    list_init(&table->spare_compilers);
    uv_timer_init(&services->loop, &table->check_timer);
    uv_timer_init(&services->loop, &table->journal_timer);
    uv_timer_init(&services->loop, &table->move_timer);
    table->move_timer.data = table->check_timer.data = table->journal_timer.data = table;
}

void worker_table_stop(struct worker_table *table)
{
    loop_handle_close(&table->move_timer);
    loop_handle_close(&table->journal_timer);
    loop_handle_close(&table->check_timer);
}

static void on_check_timer(uv_timer_t *timer)
{
    struct worker_table *table = timer->data;
    bool more_to_watch = table->events->check_due(table);
    bool was_brought_forward = uv_timer_get_due_in(timer) < CHECK_INTERVAL_MS;
    if (!more_to_watch && !was_brought_forward)
        uv_timer_stop(timer);
}

void worker_table_start_checks(struct worker_table *table)
{
    if (!uv_is_active((uv_handle_t *)&table->check_timer))
        uv_timer_start(&table->check_timer, on_check_timer, CHECK_INTERVAL_MS, CHECK_INTERVAL_MS);
}

void worker_table_check_within(struct worker_table *table, uint64_t delay_ms)
{
    worker_table_start_checks(table);
    if (delay_ms < uv_timer_get_due_in(&table->check_timer))
        uv_timer_start(&table->check_timer, on_check_timer, delay_ms, CHECK_INTERVAL_MS);
}

struct share *worker_table_open_share(struct worker_table *table, struct device *device,
                                      struct tenant *tenant, struct failure *failure)
{
    uint32_t index = device->description.index;
    struct share *share = &tenant->shares[index];
    if (!share->residence && (share->residence = malloc(sizeof *share->residence))) {
        *share->residence =
            (struct residence){.table = table, .device = device, .tenant = tenant, .share = share};
        list_append(&table->residences, &share->residence->link);
    }
    if (share->residence && !share->meter)
        share->meter = registry_add_meter(table->services->registry, index, tenant->name);
    if (share->meter)
        return share;
    fail_no_memory(failure);
    return NULL;
}

static void on_move_timer(uv_timer_t *timer)
{
    struct worker_table *table = timer->data;
    table->events->move_due(table);
}

void worker_table_move_within(struct worker_table *table, uint64_t delay_ms)
{
    uv_timer_t *timer = &table->move_timer;
    if (!table->services->stopping &&
        (!uv_is_active((uv_handle_t *)timer) || delay_ms < uv_timer_get_due_in(timer)))
        uv_timer_start(timer, on_move_timer, delay_ms, 0);
}

void residence_note_wanted(struct residence *residence)
{
    uint64_t now_ms = uv_now(&residence->table->services->loop);
    if (residence->state == RESIDENCE_ON_DEVICE)
        return;
    if (!residence_is_wanted(residence, now_ms)) {
        residence->wanted_since_ms = now_ms;
        worker_table_move_within(residence->table, 0);
    }
    residence->wanted_until_ms = now_ms + RESIDENCE_WISH_MS;
}

void residence_charge_host(struct residence *residence, uint64_t size)
{
    residence->tenant->host_bytes += size;
    residence->table->host_slab_bytes += size;
}

void residence_refund_host(struct residence *residence, uint64_t size)
{
    residence->tenant->host_bytes -= size;
    residence->table->host_slab_bytes -= size;
}
