/* What a good file means, however it is typed. */
#include <stdio.h>

#include "proto/base/util.h"
#include "tests/unit/config/sample.h"

#define GIB (1ULL << 30)

static void assert_defaults(struct config *config)
{
    ck_assert_ptr_nonnull(config);
    ck_assert(config->users.everyone);
    ck_assert(!user_set_contains(&config->administrators, &(struct credentials){.uid = 0}));
    ck_assert_uint_eq(config->limits.memory_bytes, CONFIG_UNLIMITED);
    ck_assert_uint_eq(config->limits.clients, 2048);
    ck_assert_uint_eq(config->limits.queues, 4096);
    ck_assert_uint_eq(config->limits.modules, 4096);
    ck_assert_uint_eq(config->limits.workers, 8);
    ck_assert_uint_eq(config->limits.job_timeout_ns, 600 * NS_PER_S);
    ck_assert(config->limits.devices.all);
    ck_assert_uint_eq(config->limits.turns.weight, 1);
    ck_assert_double_eq(config->limits.turns.max_share_percent, 100);
    ck_assert(!config->limits.turns.is_urgent);
    ck_assert_uint_eq(config->tenant_count, 0);
    ck_assert_uint_eq(config->keep_warm_ns, 600 * NS_PER_S);
    ck_assert_uint_eq(config->driver_timeout_ns, 60 * NS_PER_S);
    ck_assert_int_eq(config->sandbox, SANDBOX_AUTO);
    ck_assert_uint_eq(config->history.size_bytes, GIB);
    ck_assert_uint_eq(config->history.keep_jobs_ns, 7 * 86400 * NS_PER_S);
    ck_assert_uint_eq(config->history.keep_profiles_ns, 400 * 86400 * NS_PER_S);
    config_free(config);
}

START_TEST(a_file_that_says_nothing_gives_the_defaults)
{
    struct failure failure;
    assert_defaults(config_read(NULL, &failure));
    assert_defaults(config_read("/dev/null", &failure));
    assert_defaults(sample_read(""));
    assert_defaults(
        sample_read("; memory = 8G\n[limits]\n#clients = 1\n[access]\nadministrators="));
}
END_TEST

START_TEST(the_history_has_a_size_and_two_ages)
{
    struct config *config =
        sample_read("[history]\nsize = 4G\nkeep_jobs = 2h\nkeep_profiles = unlimited\n");
    ck_assert_uint_eq(config->history.size_bytes, 4 * GIB);
    ck_assert_uint_eq(config->history.keep_jobs_ns, 7200 * NS_PER_S);
    ck_assert_uint_eq(config->history.keep_profiles_ns, CONFIG_UNLIMITED);
    config_free(config);
}
END_TEST

static const char *const spellings[] = {
    "[limits]\nmemory = 1.5G\njob_timeout = 120s\n[tenant Render]\nusers = root, 1001\n",
    "\xef\xbb\xbf[limits]\r\nmemory=1536M\r\njob_timeout=120\r\n[tenant Render]\r\nusers=0,1001",
    "[limits]\rmemory = 1.5Gi\rjob_timeout = 2 minutes\r\r[tenant Render]\rusers = root 1001\r",
    "[limits]\nmemory = 1.5\u00a0G\njob_timeout\u00a0= "
    "2m\n[tenant\u00a0Render]\nusers=0,\u00a01001",
    "[LIMITS]\nMemory = 1.5gb\nJOB_TIMEOUT = 2MIN\n[Tenant Render]\nUsers = root,1001,\n",
    " [ limits ] \n\tmemory\t=\t1.5 GiB\t\n    job_timeout = 2m\n\t[tenant\tRender ]\n "
    "users=0\t1001",
    "# caf\xe9\n[limits] ; [all]\nmemory = 1.5G # it's\njob_timeout = 2min; \"\n"
    "[tenant Render]# b\n  ; c\nusers = root, 1001 ; , 1002\n",
    "[limits]\nmemory = \"1.5 G\" ; a\njob_timeout = '2min'\n[tenant \"Render\"]\nusers = \"0, "
    "1001\"",
    "[limits]\nmemory: 1.5G\n[tenant 'Render']\nusers = \"root\",'1001'\n[limits]\njob_timeout: 2m",
};

START_TEST(spelling_does_not_change_the_meaning)
{
    struct config *config = sample_read(spellings[_i]);
    const struct tenant_config *tenant = config_tenant_named(config, "Render");
    ck_assert_ptr_nonnull(tenant);
    ck_assert_ptr_null(config_tenant_named(config, "render"));
    ck_assert_uint_eq(tenant->limits.memory_bytes, 3 * GIB / 2);
    ck_assert_uint_eq(tenant->limits.job_timeout_ns, 120 * NS_PER_S);
    ck_assert_uint_eq(tenant->users.uid_count, 2);
    ck_assert_uint_eq(tenant->users.uids[0], 0);
    ck_assert_uint_eq(tenant->users.uids[1], 1001);
    config_free(config);
}
END_TEST

static void assert_limits(const struct limits *limits, uint64_t first, const char *device)
{
    ck_assert_uint_eq(limits->memory_bytes, first * GIB);
    ck_assert_uint_eq(limits->clients, first + 1);
    ck_assert_uint_eq(limits->queues, first + 2);
    ck_assert_uint_eq(limits->modules, first + 3);
    ck_assert_uint_eq(limits->workers, first + 4);
    ck_assert_uint_eq(limits->job_timeout_ns, (first + 5) * NS_PER_S);
    ck_assert_uint_eq(limits->turns.weight, first + 6);
    ck_assert_double_eq(limits->turns.max_share_percent, (double)first + 7.5);
    ck_assert_int_eq(limits->turns.is_urgent, first == 1);
    ck_assert(!limits->devices.all);
    ck_assert_uint_eq(limits->devices.count, 1);
    ck_assert_str_eq(limits->devices.selectors[0], device);
}

START_TEST(a_tenant_inherits_limits_that_come_after_it)
{
    struct config *config = sample_read(
        "[tenant plain]\nusers = 1\n"
        "[tenant own]\nusers = 2\nmemory = 11G\nclients = 12\nqueues = 13\nmodules = 14\n"
        "workers = 15\njob_timeout = 16s\ndevices = cpu\nweight = 17\nmax_share = 18.5%\n"
        "class = normal\n"
        "[limits]\nmemory = 1G\nclients = 2\nqueues = 3\nmodules = 4\nworkers = 5\n"
        "job_timeout = 6s\ndevices = gpu\nweight = 7\nmax_share = 8.5 %\nclass = Urgent\n");
    assert_limits(&config->limits, 1, "gpu");
    assert_limits(&config->tenants[0].limits, 1, "gpu");
    assert_limits(&config->tenants[1].limits, 11, "cpu");
    config_free(config);
}
END_TEST

START_TEST(numbers_can_be_unlimited)
{
    struct config *config = sample_read(
        "[limits]\nmemory = 1G\nclients = Unlimited\nworkers = none\njob_timeout = OFF\n"
        "[tenant a]\nusers = 1\nmemory = unlimited\n"
        "[daemon]\nkeep_warm = infinity\ndriver_timeout = off\nsandbox = off\n");
    const struct limits *limits = &config->tenants[0].limits;
    ck_assert_uint_eq(limits->memory_bytes, CONFIG_UNLIMITED);
    ck_assert_uint_eq(limits->clients, CONFIG_UNLIMITED);
    ck_assert_uint_eq(limits->workers, CONFIG_UNLIMITED);
    ck_assert_uint_eq(limits->job_timeout_ns, CONFIG_UNLIMITED);
    ck_assert_uint_eq(config->keep_warm_ns, CONFIG_UNLIMITED);
    ck_assert_uint_eq(config->driver_timeout_ns, CONFIG_UNLIMITED);
    ck_assert_int_eq(config->sandbox, SANDBOX_OFF);
    config_free(config);
}
END_TEST

START_TEST(variables_are_selected_by_name_or_prefix)
{
    struct config *config = sample_read("[daemon]\nenvironment = ONE, VENDOR_*\n");
    ck_assert(variable_set_contains(&config->environment, "ONE"));
    ck_assert(variable_set_contains(&config->environment, "ONE=a=b"));
    ck_assert(variable_set_contains(&config->environment, "VENDOR_DEBUG=1"));
    ck_assert(!variable_set_contains(&config->environment, "ONE_MORE=1"));
    ck_assert(!variable_set_contains(&config->environment, "ON=E"));
    ck_assert(!variable_set_contains(&config->environment, "VENDOR=_"));
    config_free(config);
}
END_TEST

START_TEST(readers_of_metrics_do_not_administer)
{
    struct config *config = sample_read("[access]\nmetrics = 70001\n");
    ck_assert(user_set_contains(&config->metrics_readers, &(struct credentials){.uid = 70001}));
    ck_assert(!user_set_contains(&config->metrics_readers, &(struct credentials){.uid = 70002}));
    ck_assert(!user_set_contains(&config->administrators, &(struct credentials){.uid = 70001}));
    config_free(config);
}
END_TEST

START_TEST(memory_can_be_a_percentage)
{
    struct config *config = sample_read("[limits]\nmemory = 12.5 %\n[tenant a]\nusers = 1\n"
                                        "[tenant b]\nusers = 2\nmemory = 1G\n"
                                        "[daemon]\nhost_memory = 2G\nreserve = 0\n");
    const struct limits *a = &config->tenants[0].limits;
    const struct limits *b = &config->tenants[1].limits;
    ck_assert_uint_eq(config_bytes(a->memory_bytes, a->memory_percent, 80 * GIB), 10 * GIB);
    ck_assert_uint_eq(config_bytes(b->memory_bytes, b->memory_percent, 80 * GIB), GIB);
    ck_assert_uint_eq(
        config_bytes(config->host_memory_bytes, config->host_memory_percent, 80 * GIB), 2 * GIB);
    ck_assert(!config->reserve_is_automatic);
    ck_assert_uint_eq(config_bytes(config->reserve_bytes, config->reserve_percent, GIB), 0);
    config_free(config);
}
END_TEST

START_TEST(the_daemon_section_is_read)
{
    struct config *config =
        sample_read("[daemon]\nkeep_warm = 0\ndriver_timeout = 1.5 hours\nsandbox = Required\n");
    ck_assert_uint_eq(config->keep_warm_ns, 0);
    ck_assert_uint_eq(config->driver_timeout_ns, 5400 * NS_PER_S);
    ck_assert_int_eq(config->sandbox, SANDBOX_REQUIRED);
    config_free(config);
}
END_TEST

START_TEST(long_names_and_lines_are_kept_whole)
{
    char text[32768];
    int used = snprintf(text, sizeof text, "[tenant \"größe ]#; %0243d\"]\nusers =", 7);
    for (int i = 0; i < 4096; i++)
        used += snprintf(text + used, sizeof text - (size_t)used, " %d,", 10000 + i);
    struct config *config = sample_read(text);
    ck_assert_uint_eq(strlen(config->tenants[0].name), LIMIT_NAME_BYTES);
    assert_contains(config->tenants[0].name, "größe ]#; 000");
    ck_assert_uint_eq(config->tenants[0].users.uid_count, 4096);
    ck_assert_uint_eq(config->tenants[0].users.uids[4095], 14095);
    config_free(config);
}
END_TEST

START_TEST(access_lists_hold_users_and_groups)
{
    struct config *config = sample_read("[access]\nusers = 7 @8\nadministrators = @root\n");
    const gid_t groups[] = {7, 8, 0};
    ck_assert(user_set_contains(&config->users, &(struct credentials){7, groups, 0}));
    ck_assert(!user_set_contains(&config->users, &(struct credentials){8, groups, 1}));
    ck_assert(user_set_contains(&config->users, &(struct credentials){9, groups, 2}));
    ck_assert(!user_set_contains(&config->administrators, &(struct credentials){9, groups, 2}));
    ck_assert(user_set_contains(&config->administrators, &(struct credentials){9, groups, 3}));
    config_free(config);

    config = sample_read("[access]\nusers = ; only the tenants\n");
    ck_assert(!user_set_contains(&config->users, &(struct credentials){7, groups, 3}));
    config_free(config);
}
END_TEST

START_TEST(a_named_user_outranks_a_group_and_the_first_group_wins)
{
    struct config *config = sample_read("[tenant a]\nusers = @1\n[tenant b]\nusers = @2\n"
                                        "[tenant c]\nusers = 1, 1\n");
    const gid_t groups[] = {2, 1};
    ck_assert_str_eq(config_tenant_of(config, &(struct credentials){1, groups, 2})->name, "c");
    ck_assert_str_eq(config_tenant_of(config, &(struct credentials){5, groups, 2})->name, "a");
    ck_assert_str_eq(config_tenant_of(config, &(struct credentials){5, groups, 1})->name, "b");
    ck_assert_ptr_null(config_tenant_of(config, &(struct credentials){5, groups, 0}));
    config_free(config);

    config = sample_read("[tenant rest]\nusers = *\n[tenant c]\nusers = 1\n");
    ck_assert_str_eq(config_tenant_of(config, &(struct credentials){.uid = 1})->name, "c");
    ck_assert_str_eq(config_tenant_of(config, &(struct credentials){.uid = 2})->name, "rest");
    config_free(config);
}
END_TEST

static const struct {
    const char *list;
    bool selects;
} selections[] = {
    {"*", true},
    {"0, 2", true},
    {"0 1", false},
    {"GPU", true},
    {"cpu", false},
    {"1234", true},
    {"1234A", true},
    {"1234b", false},
    {"0002", false},
    {"GPU-1234abcd-ef00-0000-0000-000000000000", true},
    {"1234abcd-ef00-0000-0000-000000000001", false},
};

START_TEST(devices_are_selected_by_index_type_or_uuid)
{
    uint8_t uuid[UUID_BYTES] = {0x12, 0x34, 0xab, 0xcd, 0xef};
    Xpud__DeviceProperties properties = XPUD__DEVICE_PROPERTIES__INIT;
    properties.device_type = "gpu";
    Xpud__Device device = XPUD__DEVICE__INIT;
    device.index = 2;
    device.uuid = (ProtobufCBinaryData){sizeof uuid, uuid};
    device.properties = &properties;

    char text[100];
    snprintf(text, sizeof text, "[limits]\ndevices = %s\n", selections[_i].list);
    struct config *config = sample_read(text);
    ck_assert(device_set_contains(&config->limits.devices, &device) == selections[_i].selects);
    config_free(config);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("reading");
    TCase *tcase = test_case(suite, "reading");
    tcase_add_test(tcase, a_file_that_says_nothing_gives_the_defaults);
    tcase_add_test(tcase, the_history_has_a_size_and_two_ages);
    tcase_add_loop_test(tcase, spelling_does_not_change_the_meaning, 0, LENGTH(spellings));
    tcase_add_test(tcase, a_tenant_inherits_limits_that_come_after_it);
    tcase_add_test(tcase, numbers_can_be_unlimited);
    tcase_add_test(tcase, the_daemon_section_is_read);
    tcase_add_test(tcase, variables_are_selected_by_name_or_prefix);
    tcase_add_test(tcase, readers_of_metrics_do_not_administer);
    tcase_add_test(tcase, memory_can_be_a_percentage);
    tcase_add_test(tcase, long_names_and_lines_are_kept_whole);
    tcase_add_test(tcase, access_lists_hold_users_and_groups);
    tcase_add_test(tcase, a_named_user_outranks_a_group_and_the_first_group_wins);
    tcase_add_loop_test(tcase, devices_are_selected_by_index_type_or_uuid, 0, LENGTH(selections));
    return suite;
}
