#include "daemon/history/reader/memo.h"

#include <stdlib.h>

#include "daemon/history/hash.h"
#include "proto/base/util.h"

static struct memo_slot *slot_of(struct memo *memo, sqlite3_value *subject, int64_t id)
{
    return &memo->slots[sqlite3_value_int(subject)]
                       [hash_add(0, (uint64_t)id) >> (64 - MEMO_SLOT_BITS)];
}

static void recall(sqlite3_context *context, UNUSED int count, sqlite3_value **values)
{
    struct memo *memo = sqlite3_user_data(context);
    int64_t id = sqlite3_value_int64(values[1]);
    const struct memo_slot *slot = slot_of(memo, values[0], id);
    if (slot->epoch == memo->epoch && slot->id == id)
        sqlite3_result_int64(context, slot->value);
}

static void remember(sqlite3_context *context, UNUSED int count, sqlite3_value **values)
{
    struct memo *memo = sqlite3_user_data(context);
    int64_t id = sqlite3_value_int64(values[1]);
    int64_t value = sqlite3_value_int64(values[2]);
    *slot_of(memo, values[0], id) = (struct memo_slot){memo->epoch, id, value};
    sqlite3_result_int64(context, value);
}

struct memo *memo_new(struct sql *sql, struct failure *failure)
{
    struct memo *memo = calloc(1, sizeof *memo);
    if (!memo) {
        (void)fail_no_memory(failure);
        return NULL;
    }
    memo_clear(memo);
    if (sql_define(sql, "recall", recall, memo, failure) &&
        sql_define(sql, "remember", remember, memo, failure))
        return memo;
    free(memo);
    return NULL;
}

void memo_clear(struct memo *memo)
{
    memo->epoch++;
}
