/* Tells the worker's supervisor which launch crashed the process. See daemon/backend/start_gate.h.
 */
#pragma once

/* `blame` gets the name of the function that faulted, in a signal handler. The process then dies.
 */
void crash_watch(void (*blame)(const char *symbol));
