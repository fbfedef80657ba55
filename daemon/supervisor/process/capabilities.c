#include "daemon/supervisor/process/capabilities.h"

#include <linux/capability.h>
#include <sys/prctl.h>

void capabilities_withhold(void)
{
    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
}

void capabilities_lend_perfmon(void)
{
    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_PERFMON, 0, 0);
}
