/*
 * The C library starts a SIGEV_THREAD timer's threads with every signal blocked, by a call that
 * cannot be replaced. So each gets a function of ours to start in, which translates the mask.
 *
 * A timer passes on only one value, which is the program's, and its thread may start after it was
 * deleted. So each of the program's functions has a starter to itself, and keeps it.
 */
#include <stdatomic.h>

#include "client/preload/masks.h"
#include "client/preload/next.h"
#include "proto/base/util.h"

typedef void timer_fn(union sigval value);

// clang-format off
#define EIGHT_SLOTS(X, row) \
    X(row, 0) X(row, 1) X(row, 2) X(row, 3) X(row, 4) X(row, 5) X(row, 6) X(row, 7)
#define ALL_SLOTS(X) \
    EIGHT_SLOTS(X, 0) EIGHT_SLOTS(X, 1) EIGHT_SLOTS(X, 2) EIGHT_SLOTS(X, 3) \
    EIGHT_SLOTS(X, 4) EIGHT_SLOTS(X, 5) EIGHT_SLOTS(X, 6) EIGHT_SLOTS(X, 7)
// clang-format on

static timer_fn *_Atomic functions[8 * 8];

#define DEFINE_STARTER(row, column)                        \
    static void start_##row##_##column(union sigval value) \
    {                                                      \
        mask_translate_present();                          \
        functions[8 * (row) + (column)](value);            \
    }
ALL_SLOTS(DEFINE_STARTER)

#define NAME_STARTER(row, column) start_##row##_##column,
static timer_fn *const starters[LENGTH(functions)] = {ALL_SLOTS(NAME_STARTER)};

/* With every starter taken, the function runs as it would without this library. */
static timer_fn *find_starter(timer_fn *function)
{
    for (size_t i = 0; i < LENGTH(functions); i++) {
        timer_fn *present = NULL;
        if (atomic_compare_exchange_strong(&functions[i], &present, function) ||
            present == function)
            return starters[i];
    }
    return function;
}

int timer_create(clockid_t clock, struct sigevent *event, timer_t *timer)
{
    if (!event || event->sigev_notify != SIGEV_THREAD || !event->sigev_notify_function)
        return next()->timer_create(clock, event, timer);
    struct sigevent substitute = *event;
    substitute.sigev_notify_function = find_starter(event->sigev_notify_function);
    return next()->timer_create(clock, &substitute, timer);
}
