/* Adjusts the descriptors and signals that xpuctl inherits, and restores them for a child. */
#pragma once

#include <stdbool.h>

/* Opens standard descriptors that are closed, and sets the signals that xpuctl depends on. */
bool startup_state_adjust(void);

/* Undoes the adjustments, in a child that is about to execute another program. */
void startup_state_restore(void);
