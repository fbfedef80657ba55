/* What `xpuctl status` prints, parts of which `top` shows too. */
#pragma once

#include "client/xpuctl/base/command.h"
#include "client/xpuctl/output/json.h"
#include "client/xpuctl/output/table.h"

extern const struct cli_command status_command;

/* Sorts the lists of `status`, the largest holders of memory first. */
bool status_print(Xpud__Status *status, const char *socket_path, FILE *out,
                  struct failure *failure);
json_t *status_json(const Xpud__Status *status, const char *socket_path);

/* For a sentence of `missing_drivers`. */
bool status_driver_is_broken(const Xpud__Status *status, const char *sentence);

/* Each is one line. `text` may be anyone's. */
void status_print_verdict(const Xpud__Status *status, FILE *out);
void status_print_remark(enum tone tone, const char *title, const char *text, FILE *out);

/* Two cells: its memory, and its limit. */
void status_add_tenant_memory(struct table *table, const Xpud__TenantStatus *tenant);
