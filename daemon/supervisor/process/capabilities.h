/*
 * The service has CAP_PERFMON as an ambient capability, because Intel's driver reads a GPU's
 * utilization through perf_event_open. Every child would inherit it, and bubblewrap refuses to
 * start with one. So the supervisor withholds all that it was given, and lends that one to its
 * monitors.
 */
#pragma once

/* Children that the calling thread starts from now on inherit no capability. */
void capabilities_withhold(void);

/* Lets children inherit CAP_PERFMON until capabilities_withhold, if the daemon was given it. */
void capabilities_lend_perfmon(void);
