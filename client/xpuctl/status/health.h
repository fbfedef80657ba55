/* The sentences at the top of `status` and `top`: whether the daemon is well, and what to look at.
 */
#pragma once

#include "client/xpuctl/output/table.h"

void status_print_health(const Xpud__Status *status, FILE *out);

/* Each of these prints one line. `text` may be untrusted. */
void status_print_health_line(const Xpud__Status *status, FILE *out);
void status_print_long_job(const Xpud__JobRow *job, FILE *out);
void status_print_remark(enum tone tone, const char *title, const char *text, FILE *out);
