#include "daemon/history/reader/group_table.h"

#include <stdlib.h>

#include "daemon/history/hash.h"
#include "proto/base/text.h"

#define MAX_GROUP_BYTES (256U << 20)

/* `job_tags` is indexed by the low bits of an id. It holds 0, a tag plus 1, or SEVERAL_TAGS. */
#define TAGGED_IDS (1U << 25)
#define SEVERAL_TAGS UINT32_MAX

struct group_table *group_table_new(void)
{
    struct group_table *table = calloc(1, sizeof *table);
    if (table)
        arc4random_buf(&table->seed, sizeof table->seed);
    return table;
}

void group_table_free(struct group_table *table)
{
    if (!table)
        return;
    for (size_t i = 0; i < table->count; i++) {
        totals_fini(&table->groups[i]->totals);
        free(table->groups[i]);
    }
    ranking_fini(&table->ranking);
    free(table->job_tags);
    free(table);
}

/* The hash is negative, so that it can be the handle of a key that has no group. */
static int64_t hash_of(const struct group_table *table, const struct profile_group_key *key)
{
    uint64_t hash = table->seed;
    for (int i = 0; i < 2; i++)
        hash = hash_add(hash_add_text(hash, key->texts[i]), (uint64_t)key->numbers[i]);
    return (int64_t)hash | INT64_MIN;
}

static uint32_t tag_of(int64_t hash)
{
    return (uint32_t)((uint64_t)hash >> 32) % GROUP_TAGS;
}

static bool tag_has_slot(const struct group_table *table, uint32_t tag)
{
    return table->tags_with_slots[tag / 64] >> tag % 64 & 1;
}

/* Returns the slot that has the hash, or else the free one where it belongs. */
static struct group_slot *find_slot(struct group_table *table, int64_t hash)
{
    size_t place = (uint64_t)hash % GROUP_SLOTS;
    while (table->slots[place].hash && table->slots[place].hash != hash)
        place = (place + 1) % GROUP_SLOTS;
    return &table->slots[place];
}

static struct group_slot *take_slot(struct group_table *table, int64_t hash)
{
    struct group_slot *slot = find_slot(table, hash);
    slot->hash = hash;
    table->tags_with_slots[tag_of(hash) / 64] |= 1ULL << tag_of(hash) % 64;
    return slot;
}

static bool add_group(struct group_table *table, const struct profile_group_key *key)
{
    size_t sizes[2] = {strlen(key->texts[0]) + 1, strlen(key->texts[1]) + 1};
    size_t bytes = sizeof(struct profile_group) + sizes[0] + sizes[1];
    struct profile_group *group = calloc(1, bytes);
    if (!group)
        return false;
    group->key = *key;
    group->key.texts[0] = memcpy(group->text, key->texts[0], sizes[0]);
    group->key.texts[1] = memcpy(group->text + sizes[0], key->texts[1], sizes[1]);
    table->groups[table->count++] = group;
    table->bytes += bytes;
    return true;
}

bool group_table_find(struct group_table *table, const struct profile_group_key *key,
                      int64_t *handle, struct failure *failure)
{
    int64_t hash = hash_of(table, key);
    bool is_full = table->in_second_pass || table->count == GROUPS_COUNTED_AT_ONCE;
    if (is_full && !(tag_has_slot(table, tag_of(hash)) && find_slot(table, hash)->hash)) {
        *handle = table->in_second_pass ? 0 : hash;
        return true;
    }
    struct group_slot *slot = take_slot(table, hash);
    if (!slot->handle) {
        if (!add_group(table, key))
            return fail_no_memory(failure);
        slot->handle = (int64_t)table->count;
    }
    *handle = slot->handle;
    return true;
}

static bool add_times(struct job_totals *totals, const struct group_addition *addition)
{
    if (!addition->is_summary)
        return !addition->measured ||
               totals_add_times(totals, addition->total_ns, addition->wait_total_ns);
    totals->measured = add_saturating(totals->measured, addition->measured);
    totals->total_ns = add_saturating(totals->total_ns, addition->total_ns);
    totals->max_ns = MAX(totals->max_ns, addition->max_ns);
    totals->wait_total_ns = add_saturating(totals->wait_total_ns, addition->wait_total_ns);
    return sketch_add_encoded(&totals->run, addition->run.data, addition->run.size) &&
           sketch_add_encoded(&totals->wait, addition->wait.data, addition->wait.size);
}

static bool add_to_ranking(struct group_table *table, int64_t hash,
                           const struct group_addition *addition, struct failure *failure)
{
    if (!addition->is_summary) {
        if (!table->job_tags && !(table->job_tags = calloc(TAGGED_IDS, sizeof *table->job_tags)))
            return fail_no_memory(failure);
        uint32_t *entry = &table->job_tags[(uint64_t)addition->job_id % TAGGED_IDS];
        *entry = *entry ? SEVERAL_TAGS : tag_of(hash) + 1;
    }
    return ranking_add(&table->ranking, hash, ranking_weight(addition->total_ns, addition->count),
                       failure);
}

bool group_table_may_want_job(const struct group_table *table, int64_t job_id)
{
    uint32_t entry = table->job_tags ? table->job_tags[(uint64_t)job_id % TAGGED_IDS] : 0;
    return entry == SEVERAL_TAGS || (entry && tag_has_slot(table, entry - 1));
}

bool group_table_add(struct group_table *table, int64_t handle,
                     const struct group_addition *addition, struct failure *failure)
{
    if (handle == 0)
        return true;
    if (!table->in_second_pass)
        table->total_ns = add_saturating(table->total_ns, addition->total_ns);
    if (handle < 0)
        return add_to_ranking(table, handle, addition, failure);

    struct profile_group *group = table->groups[handle - 1];
    group->totals.count = add_saturating(group->totals.count, addition->count);
    group->failed = add_saturating(group->failed, addition->failed ? addition->count : 0);
    group->totals.bytes = add_saturating(group->totals.bytes, addition->bytes);
    table->bytes -= totals_held_bytes(&group->totals);
    if (!add_times(&group->totals, addition))
        return fail_no_memory(failure);
    table->bytes += totals_held_bytes(&group->totals);
    return table->bytes <= MAX_GROUP_BYTES ||
           fail(failure, LIMIT, "the profile would take over %s of memory; narrow its filter",
                text_bytes(MAX_GROUP_BYTES).text);
}

/* Leaves slots only for those keys in `top` that have no group yet. */
static void choose_second_pass(struct group_table *table, const struct top_list *top)
{
    memset(table->slots, 0, sizeof table->slots);
    memset(table->tags_with_slots, 0, sizeof table->tags_with_slots);
    for (size_t i = 0; i < top->count; i++) {
        int64_t handle = top->entries[i].id;
        if (handle < 0) {
            take_slot(table, handle);
            table->in_second_pass = true;
        }
    }
}

bool group_table_end_first_pass(struct group_table *table, size_t limit, struct failure *failure)
{
    table->key_count = table->count;
    if (table->count < GROUPS_COUNTED_AT_ONCE)
        return true;
    struct top_list top;
    if (!top_list_init(&top, limit))
        return fail_no_memory(failure);
    for (size_t i = 0; i < table->count; i++) {
        const struct job_totals *totals = &table->groups[i]->totals;
        int64_t weight = ranking_weight(totals->total_ns, totals->count);
        top_list_offer(&top, (struct top_entry){weight, (int64_t)i + 1});
    }
    bool done = ranking_offer_all(&table->ranking, &top, &table->key_count, failure);
    if (done)
        choose_second_pass(table, &top);
    ranking_fini(&table->ranking);
    top_list_fini(&top);
    return done;
}
