/*
 * The thread that keeps the program in touch with the daemon, from its first context on. It
 * connects to a daemon that has returned, follows the orders in the pages, and settles the
 * accounts.
 */
#pragma once

/* Times kernels or stops doing so, as the environment and the daemon want. */
void keeper_update_timing(void);
