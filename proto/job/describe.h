/* Checks and names for protocol messages, which both the daemon and its clients need. */
#pragma once

#include <stdbool.h>

#include "proto/xpud.pb-c.h"

/* Whether a peer's Device has every part that readers index into. Accepts NULL. */
bool device_message_is_complete(const Xpud__Device *device);

/* "host", "device" or "shared"; NULL for anything else. */
const char *memory_kind_name(Xpud__MemoryKind kind);
