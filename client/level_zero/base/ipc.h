/* The 64 bytes of an IPC handle, for memory and event pools alike. It holds a name of libxpud's. */
#pragma once

#include "client/level_zero/base/result.h"

#define IPC_NAME_BYTES 48

enum ipc_kind {
    IPC_MEMORY = 0x78706d31,
    IPC_EVENT_POOL = 0x78706531,
};

/* Makes a name that no other process has. */
void ipc_make_name(char name[IPC_NAME_BYTES]);

/* `flags` are the caller's own, which ipc_read_handle gives back. */
ze_result_t ipc_write_handle(char handle[ZE_MAX_IPC_HANDLE_SIZE], enum ipc_kind kind,
                             const char name[IPC_NAME_BYTES], uint32_t flags);

/* Fails unless ipc_write_handle made the handle, with that kind. */
ze_result_t ipc_read_handle(const char handle[ZE_MAX_IPC_HANDLE_SIZE], enum ipc_kind kind,
                            char name[IPC_NAME_BYTES], uint32_t *flags);
