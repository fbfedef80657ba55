/* What both the daemon and the history's reader know about tenants' names. */
#pragma once

/* Marks the names of tenants that connect through the socket for containers. No other has it. */
#define CONTAINER_PREFIX "container:"
