#include "daemon/supervisor/logging/log_rate_limit.h"

#include "proto/base/util.h"

#define BURST_NS (LOG_BURST_BYTES * NS_PER_S / LOG_BYTES_PER_S)

bool log_rate_limit_take(struct log_rate_limit *allowance, size_t length, uint64_t now_ns)
{
    if (allowance->repaid_ns > now_ns + BURST_NS) {
        allowance->left_out++;
        return false;
    }
    uint64_t cost_ns = (length + LOG_LINE_OVERHEAD_BYTES) * NS_PER_S / LOG_BYTES_PER_S;
    allowance->repaid_ns = MAX(allowance->repaid_ns, now_ns) + cost_ns;
    return true;
}
