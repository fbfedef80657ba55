#include "tests/integration/counters/fixture.h"

xpud_counters *set;

static void open_set(void)
{
    set = session_open_counters(&the, SET_SIZE);
}

static void close_set(void)
{
    xpud_counters_close(set);
}

TCase *counters_case(Suite *suite, const char *name)
{
    TCase *tcase = session_case(suite, name);
    tcase_add_checked_fixture(tcase, open_set, close_set);
    return tcase;
}

uint64_t value_of(uint32_t index)
{
    uint64_t value;
    assert_ok(xpud_counter_read(set, index, &value));
    return value;
}

uint64_t *new_number(void)
{
    uint64_t *number = session_alloc(&the, XPUD_MEMORY_SHARED, sizeof *number);
    *number = 0;
    return number;
}

xpud_event append(xpud_queue *queue, uint64_t *number, uint32_t digit)
{
    return session_launch(&the, queue, "append_digit",
                          ARGS(xpud_arg_pointer(number), xpud_arg_u32(digit)));
}
