/* The list of clients, parts of which `status` and `top` show too. */
#pragma once

#include "client/xpuctl/base/command.h"
#include "client/xpuctl/output/json.h"
#include "proto/base/text.h"

extern const struct cli_command clients_command;

const Xpud__Usage *usage_or_zero(const Xpud__Usage *usage);

/* Counts the devices on which a client has contexts, each device once. */
size_t client_device_count(const Xpud__ClientStatus *client);
struct short_text client_devices_text(const Xpud__ClientStatus *client);

/* Lists the device of each of a client's contexts. */
json_t *client_devices_json(const Xpud__ClientStatus *client);

bool clients_print(Xpud__ClientStatus *const *clients, size_t count, FILE *out,
                   struct failure *failure);
