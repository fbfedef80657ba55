/*
 * How tenants share what is counted by the piece, as connections and open files are. Three quarters
 * go to whoever asks. Of the last quarter a tenant gets more only while it holds under a sixteenth
 * of what is left, so each one that takes all it can leaves most of it for the next.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether a tenant that has `held` of the `used` may take one more. */
static inline bool reserve_allows(uint64_t held, uint64_t used, uint64_t total)
{
    uint64_t left = used < total ? total - used : 0;
    return left > total / 4 || held * 16 < left;
}
