#include "daemon/worker/queue/queue_set.h"

bool queue_set_init(struct queue_set *set, uv_loop_t *loop, struct channel *supervisor,
                    struct worker_device *device, struct failure *failure)
{
    set->loop = loop;
    set->supervisor = supervisor;
    set->device = device;
    for (size_t i = 0; i < QUEUE_LIST_COUNT; i++)
        list_init(&set->active[i]);
    list_init(&set->counter_waiters);
    waker_init(&set->waker);
    return printer_init(&set->printer, failure);
}

void queue_set_fini(struct queue_set *set)
{
    doorbell_watcher_stop(&set->doorbell);
    turn_seat_close(&set->seat);
    waker_fini(&set->waker);
    journal_writer_fini(&set->journal);
    printer_fini(&set->printer);
}
