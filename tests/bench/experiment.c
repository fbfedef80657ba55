#include "tests/bench/experiment.h"

#include <math.h>
#include <stdlib.h>

#include "proto/base/util.h"
#include "tests/bench/bench.h"

struct session *player_session(struct player *player, struct session_options options,
                               struct failure *failure)
{
    const struct bench *bench = player->bench;
    const struct side *side = player->contender->route == ROUTE_XPUD ? &side_xpud : bench->direct;
    options.timing = player->contender->timing;
    if (!player->session)
        player->session = session_open(side, bench->target, &options, failure);
    return player->session;
}

struct briefing player_briefing(const struct player *player)
{
    return (struct briefing){
        .target = *player->bench->target,
        .direct = player->contender->route != ROUTE_XPUD,
        .under_mps = player->contender->route == ROUTE_MPS,
        .options.timing = player->contender->timing,
    };
}

static int compare(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

double quantile(double *values, size_t count, double fraction)
{
    qsort(values, count, sizeof *values, compare);
    size_t rank = (size_t)ceil(fraction * (double)count);
    return values[MAX(rank, 1) - 1];
}

double rate_since(double count, uint64_t begun_ns)
{
    return count * NS_PER_S / (double)(monotonic_ns() - begun_ns);
}
