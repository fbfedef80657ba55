#include "proto/base/clock.h"

#include "proto/base/util.h"

/* How wrong the kept offset between the clocks must be before it is replaced. */
#define SLACK_NS (10 * NS_PER_US)

uint64_t clock_offset_ns(void)
{
    static _Atomic uint64_t kept_ns;
    uint64_t before_ns = monotonic_ns();
    uint64_t now_ns = unix_ns();
    uint64_t after_ns = monotonic_ns();
    uint64_t offset_ns = kept_ns;
    if (offset_ns + SLACK_NS < now_ns - after_ns || offset_ns > now_ns - before_ns + SLACK_NS)
        kept_ns = offset_ns = now_ns - before_ns - (after_ns - before_ns) / 2;
    return offset_ns;
}
