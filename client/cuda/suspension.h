/*
 * Moves the program's device memory to the host and back, through the driver's checkpoint calls. A
 * process may make them for itself with no privilege, and the driver holds its other threads back
 * at their next call.
 */
#pragma once

#include <stdbool.h>

/*
 * Carries out any new order in the pages, and tells the daemon how that went. Returns whether the
 * program is suspended. Only the keeper calls this, and holds locks for as long as that is so.
 */
bool suspension_follow_orders(void);
