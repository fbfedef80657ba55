/*
 * The board is a page of memory that a test shares with the fault-injecting programs that sweep.mk
 * links into BUILD/tests/faulty. The test arms one fault there, such as "fail the worker's 7th
 * allocation", and each process counts there how many allocations it has live.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Names the board's file to the supervisor, whose workers inherit it. */
#define BOARD_VARIABLE "XPUD_TEST_BOARD"

/*
 * How many processes have their live allocations counted. The first two entries are the test's and
 * the supervisor's, and the rest are the most recent workers'.
 */
#define BOARD_ACCOUNTS 32

enum fault_target {
    TARGET_NONE,
    TARGET_LIBRARY, /* an allocation there, as for the next two */
    TARGET_SUPERVISOR,
    TARGET_WORKER,
    TARGET_BACKEND,
};

/* What the chosen backend call does. */
enum fault_effect {
    EFFECT_FAILURE,
    EFFECT_DEVICE_LOSS,
    EFFECT_HANG,
};

struct fault {
    enum fault_target target;
    enum fault_effect effect;
    char only[32]; /* the one function whose calls count, or "" for all */
    uint64_t nth;  /* from 1 */
};

struct heap_account {
    atomic_int pid;
    atomic_long live; /* heap blocks, unpacked messages and the backend's objects */
};

struct sweep_board {
    struct fault fault;
    atomic_bool armed;
    _Atomic uint64_t calls;
    atomic_bool fired;
    char fired_at[96]; /* the function, and its caller's address for addr2line */

    _Atomic uint64_t skipped_ms; /* added to the supervisor's clock */
    atomic_uint workers_started;
    struct heap_account accounts[BOARD_ACCOUNTS];
};

/* NULL until board_attach. */
extern struct sweep_board *board;

/* Maps the file. The daemon's processes do this as they start. */
void board_attach(const char *path, enum fault_target role);

/* Count a call, and say whether it is the one to fail. */
bool board_fails_allocation(const char *function, const void *caller);
bool board_fails_backend_call(const char *function, const void *caller);

void board_count_live(long change);
