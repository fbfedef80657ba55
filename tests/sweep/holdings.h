/* All that the test, the supervisor and the workers hold, to be compared before and after. */
#pragma once

#include "tests/harness/daemon.h"

enum {
    IN_LIBRARY,
    IN_SUPERVISOR,
    IN_WORKERS,
    PLACE_COUNT
};

struct daemon_holdings {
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
struct daemon_holdings holdings_measure(const struct daemon *daemon, int observer);

/* Whether any figure is above the other's; `excess` then says which. */
bool holdings_exceed(const struct daemon_holdings *now, const struct daemon_holdings *before,
                     struct failure *excess);
