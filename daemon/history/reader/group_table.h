/*
 * The groups of a profile, in bounded memory. The first GROUPS_COUNTED_AT_ONCE keys are counted in
 * full, and later ones are only ranked. If some of those belong in the profile, a second pass over
 * the jobs counts them in full too. So the rows are exact, however many keys there are.
 *
 * Keys are told apart by a hash of 63 bits, which has a random seed.
 */
#pragma once

#include "daemon/history/reader/ranking.h"
#include "daemon/history/totals.h"
#include "proto/limits.h"

#define GROUPS_COUNTED_AT_ONCE (2 * (size_t)LIMIT_PROFILE_ROWS)
#define GROUP_SLOTS 65536

/* A key's tag is a few bits of its hash. Keys may share one. */
#define GROUP_TAGS (1U << 18)

/* Every kind of profile groups by two texts and two numbers. Those that it needs not are empty. */
struct profile_group_key {
    const char *texts[2];
    int64_t numbers[2];
};

struct profile_group {
    struct profile_group_key key;
    struct job_totals totals;
    int64_t failed;
    char text[];
};

struct group_table {
    uint64_t seed;
    bool in_second_pass;
    size_t count;
    size_t bytes;
    uint64_t key_count; /* of all keys, once group_table_end_first_pass has run */
    int64_t total_ns;   /* of all keys */
    struct ranking ranking;
    uint32_t *job_tags; /* of the jobs whose keys were only ranked, by id; NULL until the first */
    uint64_t tags_with_slots[GROUP_TAGS / 64]; /* bits; unlike `slots`, they stay in the cache */
    struct profile_group *groups[GROUPS_COUNTED_AT_ONCE + LIMIT_PROFILE_ROWS];
    struct group_slot {
        int64_t hash;
        int64_t handle; /* 0 until the key has a group */
    } slots[GROUP_SLOTS];
};

/* Returns NULL when out of memory. group_table_free accepts NULL. */
struct group_table *group_table_new(void);
void group_table_free(struct group_table *table);

/*
 * Finds or adds a key, and sets `*handle`. That is the group's place in `groups`, counted from 1;
 * or negative for a key that is only ranked; or 0 for one that the second pass leaves out.
 */
bool group_table_find(struct group_table *table, const struct profile_group_key *key,
                      int64_t *handle, struct failure *failure);

/* What a job or a summary adds to its group. */
struct group_addition {
    int64_t job_id; /* unless it is a summary */
    int64_t count;
    bool failed;
    int64_t bytes;
    int64_t measured;
    int64_t total_ns;
    int64_t max_ns;
    int64_t wait_total_ns;
    bool is_summary; /* it has the two histograms */
    struct encoded_sketch {
        const uint8_t *data;
        size_t size;
    } run, wait;
};

bool group_table_add(struct group_table *table, int64_t handle,
                     const struct group_addition *addition, struct failure *failure);

/* In the second pass, says false for most jobs that it leaves out, with no need for their keys. */
bool group_table_may_want_job(const struct group_table *table, int64_t job_id);

/* Sets `in_second_pass` if some of the `limit` largest groups were only ranked. */
bool group_table_end_first_pass(struct group_table *table, size_t limit, struct failure *failure);
