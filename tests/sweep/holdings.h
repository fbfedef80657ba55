/* All that the test, the supervisor and the workers hold, to be compared before and after. */
#pragma once

#include "tests/harness/daemon.h"

enum {
    IN_LIBRARY,
    IN_SUPERVISOR,
    IN_WORKERS,
    PLACE_COUNT
};

struct holdings {
    long ledger_bytes; /* leased and pooled */
    long clients;
    long contexts;
    struct {
        long allocations;
        long descriptors;
        long mappings; /* of xpud's memfds */
    } places[PLACE_COUNT];
};

/* `observer` is a connection that stays open, because a new one would count. */
struct holdings holdings_measure(const struct daemon *daemon, int observer);

/* Whether any figure is above the other's; `excess` then says which. */
bool holdings_exceed(const struct holdings *now, const struct holdings *before,
                     struct failure *excess);
