#include "daemon/backend/level_zero/tape.h"

#include "daemon/backend/level_zero/device.h"

#define EVENT_COUNT 3

void player_fini(struct player *player)
{
    if (player->handle)
        zeCommandQueueDestroy(player->handle);
}

static void list_events(struct tape *tape, ze_event_handle_t *events[EVENT_COUNT])
{
    events[0] = &tape->chain.wait;
    events[1] = &tape->chain.begin;
    events[2] = &tape->chain.end;
}

static bool make_events(struct tape *tape, const struct context *context, struct failure *failure)
{
    tape->pool = context_new_event_pool(context, EVENT_COUNT, failure);
    if (!tape->pool)
        return false;
    ze_event_handle_t *events[EVENT_COUNT];
    list_events(tape, events);
    for (uint32_t i = 0; i < EVENT_COUNT; i++) {
        *events[i] = context_new_event(tape->pool, i, failure);
        if (!*events[i])
            return false;
    }
    return true;
}

static bool tape_init(struct tape *tape, struct player *player, struct failure *failure)
{
    const struct context *context = &player->device->context;
    if (!player->handle)
        player->handle = context_new_queue(context, player->priority, failure);
    if (!player->handle || !make_events(tape, context, failure))
        return false;

    ze_fence_desc_t description = {.stype = ZE_STRUCTURE_TYPE_FENCE_DESC};
    ze_fence_handle_t fence;
    if (!api_check(zeFenceCreate(player->handle, &description, &fence), "create a fence", failure))
        return false;
    tape->fence = fence;
    tape->list = (struct job_list){.device = player->device,
                                   .handle = context_new_regular_list(context, failure),
                                   .is_regular = true};
    return tape->list.handle != NULL;
}

bool tape_start(struct tape *tape, struct player *player, struct failure *failure)
{
    tape->chain.list = &tape->list;
    tape->chain.job_count = 0;
    return tape->list.handle || tape_init(tape, player, failure);
}

bool tape_finish(struct tape *tape, struct failure *failure)
{
    tape->finished = chain_finish(&tape->chain, failure) &&
                     api_check(zeCommandListClose(tape->list.handle), "close a list", failure);
    return tape->finished;
}

/* Each wait comes after its signal's submission, because both may go to one engine. */
bool tape_play(struct tape *tape, const struct player *player, struct job_list *immediate,
               ze_event_handle_t wait, ze_event_handle_t end, struct failure *failure)
{
    bool released = wait ? job_list_relay(immediate, wait, tape->chain.wait, failure)
                         : api_check(zeEventHostSignal(tape->chain.wait), "start a list", failure);
    tape->in_flight = released &&
                      api_check(zeCommandQueueExecuteCommandLists(player->handle, 1,
                                                                  &tape->list.handle, tape->fence),
                                "execute a list", failure) &&
                      job_list_relay(immediate, tape->chain.end, end, failure);
    return tape->in_flight || job_list_give_up(failure);
}

bool tape_rewind(struct tape *tape, struct failure *failure)
{
    tape->in_flight = false;
    ze_event_handle_t *events[EVENT_COUNT];
    list_events(tape, events);
    for (size_t i = 0; i < EVENT_COUNT; i++) {
        if (!api_check(zeEventHostReset(*events[i]), "reset an event", failure))
            return false;
    }
    return api_check(zeFenceReset(tape->fence), "reset a fence", failure);
}

void tape_erase(struct tape *tape)
{
    tape->finished = false;
    if (!tape->list.handle || tape->list.wide_fills >= WIDE_FILLS_PER_LIST ||
        zeCommandListReset(tape->list.handle) != ZE_RESULT_SUCCESS)
        tape_fini(tape);
}

void tape_fini(struct tape *tape)
{
    if (tape->list.handle)
        zeCommandListDestroy(tape->list.handle);
    if (tape->fence)
        zeFenceDestroy(tape->fence);
    ze_event_handle_t *events[EVENT_COUNT];
    list_events(tape, events);
    for (size_t i = 0; i < EVENT_COUNT; i++) {
        if (*events[i])
            zeEventDestroy(*events[i]);
    }
    if (tape->pool)
        zeEventPoolDestroy(tape->pool);
    *tape = (struct tape){0};
}
