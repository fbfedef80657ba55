#include "tests/unit/store/direct.h"

struct database database;
struct store_batch batch;
struct retention retention;
const struct tenant_key *asker;

static Xpud__Profile *last_profile;
static Xpud__JobList *last_list;

static void set_up(void)
{
    struct failure failure;
    struct path folder = state_folder();
    log_capture();
    asker = NULL;
    retention = RETENTION_UNLIMITED;
    assert_succeeds(file_make_folders(folder.text, &failure));
    assert_succeeds(database_init(&database, folder.text, &failure));
    assert_succeeds(database_open(&database, &failure));
    assert_succeeds(sql_execute(&database.sql, "PRAGMA synchronous = OFF", &failure));
}

static void tear_down(void)
{
    database_close(&database);
    batch_clear(&batch);
    message_free(last_profile);
    message_free(last_list);
    last_profile = NULL;
    last_list = NULL;
}

TCase *direct_case(Suite *suite, const char *name)
{
    TCase *tcase = test_case(suite, name);
    tcase_add_checked_fixture(tcase, set_up, tear_down);
    return tcase;
}

void direct_write(void)
{
    struct failure failure;
    for (bool more = true; more; batch_clear(&batch))
        assert_succeeds(database_write(&database, &batch, &retention, &more, &failure));
}

static struct history *open_history(void)
{
    struct failure failure;
    struct history *history = history_open(database.path, &failure);
    assert_succeeds(history);
    assert_succeeds(!asker || history_restrict(history, asker, &failure));
    return history;
}

const Xpud__Profile *direct_profile(const Xpud__JobFilter *filter, Xpud__ProfileKey key)
{
    struct failure failure;
    struct history *history = open_history();
    Xpud__GetProfile query = XPUD__GET_PROFILE__INIT;
    query.filter = (Xpud__JobFilter *)filter;
    query.key = key;
    message_free(last_profile);
    assert_succeeds(last_profile = history_get_profile(history, &query, &failure));
    history_close(history);
    return last_profile;
}

const Xpud__JobList *direct_list_with(const Xpud__ListJobs *query)
{
    struct failure failure;
    struct history *history = open_history();
    message_free(last_list);
    assert_succeeds(last_list = history_list_jobs(history, query, &failure));
    history_close(history);
    return last_list;
}

const Xpud__JobList *direct_list(const Xpud__JobFilter *filter)
{
    Xpud__ListJobs query = XPUD__LIST_JOBS__INIT;
    query.filter = (Xpud__JobFilter *)filter;
    query.limit = LIMIT_LISTED_JOBS;
    return direct_list_with(&query);
}

uint64_t profile_count(const Xpud__Profile *profile)
{
    uint64_t count = 0;
    for (size_t i = 0; i < profile->n_rows; i++)
        count += profile->rows[i]->count;
    return count;
}
