#include "daemon/backend/cuda/stream_slots.h"

#include "daemon/backend/cuda/api.h"

/* A slot costs about 0.55 MiB of device memory. */
#define FREE_AFTER_GROWING 128
#define GROW_BELOW 96
#define KEPT_FOR_QUEUES 64

void stream_slots_top_up(struct stream_slots *slots)
{
    if (slots->made >= slots->taken + GROW_BELOW)
        return;
    struct cu_stream *streams[FREE_AFTER_GROWING];
    size_t count = 0;
    while (count < FREE_AFTER_GROWING &&
           cuda.stream_create(&streams[count], CU_STREAM_NONBLOCKING, 0) == CU_OK)
        count++;
    while (count > 0)
        cuda.stream_destroy(streams[--count]);
    /* Also after a failure, which would otherwise be repeated before every job. */
    slots->made = slots->taken + FREE_AFTER_GROWING;
}

bool stream_slots_can_spare_one(const struct stream_slots *slots)
{
    return slots->made > slots->taken + KEPT_FOR_QUEUES;
}
