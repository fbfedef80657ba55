#include "daemon/store/batch.h"

#include <stdlib.h>
#include <string.h>

#define SLOTS (2 * BATCH_NAMES)

struct batch *batch_new(void)
{
    /* The arrays stay untouched, so that a batch of a few rows costs a few pages. */
    struct batch *batch = malloc(sizeof *batch);
    if (!batch)
        return NULL;
    memset(batch, 0, offsetof(struct batch, origins));
    list_init(&batch->link);
    return batch;
}

/* Points *text at a copy of it in the batch. */
static bool keep_text(struct batch *batch, const char **text)
{
    size_t size = strlen(*text) + 1;
    if (size > BATCH_TEXT_BYTES - batch->text_bytes)
        return false;
    *text = memcpy(batch->text + batch->text_bytes, *text, size);
    batch->text_bytes += size;
    return true;
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    return (hash ^ value) * 0x9e3779b97f4a7c15ULL;
}

static size_t slot_of(uint64_t hash)
{
    return (hash >> 40) % SLOTS;
}

static bool same_origin(const struct job_origin *a, const struct job_origin *b)
{
    return a->client == b->client && a->device == b->device && a->pid == b->pid &&
           strcmp(a->tenant, b->tenant) == 0 && strcmp(a->program, b->program) == 0 &&
           strcmp(a->device_uuid, b->device_uuid) == 0 &&
           strcmp(a->device_name, b->device_name) == 0;
}

static bool intern_origin(struct batch *batch, const struct job_origin *origin, uint16_t *index)
{
    size_t slot = slot_of(mix(mix(0, origin->client), origin->device));
    for (; batch->origin_slots[slot]; slot = (slot + 1) % SLOTS) {
        *index = batch->origin_slots[slot] - 1;
        if (same_origin(&batch->origins[*index], origin))
            return true;
    }
    struct job_origin copy = *origin;
    if (batch->origin_count == BATCH_NAMES || !keep_text(batch, &copy.tenant) ||
        !keep_text(batch, &copy.program) || !keep_text(batch, &copy.device_uuid) ||
        !keep_text(batch, &copy.device_name))
        return false;
    *index = (uint16_t)batch->origin_count++;
    batch->origins[*index] = copy;
    batch->origin_slots[slot] = *index + 1;
    return true;
}

static bool intern_kernel(struct batch *batch, const char *name, uint16_t *index)
{
    uint64_t hash = 0;
    for (const char *letter = name; *letter; letter++)
        hash = mix(hash, (uint8_t)*letter);
    size_t slot = slot_of(hash);
    for (; batch->kernel_slots[slot]; slot = (slot + 1) % SLOTS) {
        *index = batch->kernel_slots[slot] - 1;
        if (strcmp(batch->kernels[*index], name) == 0)
            return true;
    }
    if (batch->kernel_count == BATCH_NAMES || !keep_text(batch, &name))
        return false;
    *index = (uint16_t)batch->kernel_count++;
    batch->kernels[*index] = name;
    batch->kernel_slots[slot] = *index + 1;
    return true;
}

bool batch_add(struct batch *batch, const struct job_record *record)
{
    if (batch->row_count == BATCH_ROWS)
        return false;
    struct batch_row *row = &batch->rows[batch->row_count];
    if (!intern_origin(batch, record->origin, &row->origin) ||
        (record->kernel && !intern_kernel(batch, record->kernel, &row->kernel)))
        return false;
    row->record = *record;
    if (record->label && !keep_text(batch, &row->record.label))
        return false;
    row->record.origin = &batch->origins[row->origin];
    if (record->kernel)
        row->record.kernel = batch->kernels[row->kernel];
    batch->row_count++;
    return true;
}
