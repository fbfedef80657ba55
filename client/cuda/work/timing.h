/*
 * Times each kernel through NVIDIA's CUPTI, where that is installed, and reports the times to the
 * daemon. CUPTI serves one tool in a process, so this is done only when it is asked for.
 */
#pragma once

#include <stdbool.h>

/* Begins or ends timing, or passes on the times that have come in. Without CUPTI it does nothing.
 */
void timing_update(bool is_wanted);
