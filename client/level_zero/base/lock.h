/*
 * The lock of the driver's records that any thread may change: devices, sensors, allocations and
 * modules. It is held only briefly, and never while asking the daemon. A forked child finds it
 * free.
 */
#pragma once

void records_lock(void);
void records_unlock(void);
