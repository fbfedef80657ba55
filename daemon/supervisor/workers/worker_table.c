#include "daemon/supervisor/workers/worker_table.h"

#define CHECK_INTERVAL_MS 1000

void worker_table_init(struct worker_table *table, struct services *services,
                       const struct worker_table_events *events, void *owner)
{
    *table = (struct worker_table){.services = services, .events = events, .owner = owner};
    list_init(&table->all);
    list_init(&table->compilations);
    list_init(&table->spare_compilers);
    uv_timer_init(&services->loop, &table->check_timer);
    uv_timer_init(&services->loop, &table->journal_timer);
    table->check_timer.data = table->journal_timer.data = table;
}

void worker_table_stop(struct worker_table *table)
{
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
