/*
 * The service has CAP_PERFMON as an ambient capability, because Intel's driver reads a GPU's
 * utilization through perf_event_open. Every child would inherit it, and bubblewrap refuses to
 * start with one. So the supervisor withholds all that it was given, and lends that one to its
 * monitors.
 */
#pragma once

/* Children that the calling thread starts from now on inherit no capability. */
void capabilities_withhold(void);

/* Until capabilities_withhold. It does nothing if the daemon was not given the capability. */
void capabilities_lend_perfmon(void);
