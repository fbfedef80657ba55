/* Each load of a module has program-scope variables of its own. */
#include <sys/wait.h>

#include "tests/harness/raw.h"
#include "tests/integration/state/variables.h"

START_TEST(every_process_counts_from_one)
{
    for (int i = 0; i < 3; i++) {
        int child = fork();
        if (child == 0) {
            struct session own;
            session_open(&own, &shared_daemon);
            _exit(run(&own, load(&own, counter_source), "k"));
        }
        int status;
        ck_assert(waitpid(child, &status, 0) == child && WIFEXITED(status));
        ck_assert_int_eq(WEXITSTATUS(status), 1);
    }
}
END_TEST

START_TEST(two_loads_share_their_code_and_not_their_variables)
{
    struct session other;
    session_open(&other, &shared_daemon);
    xpud_module *first = load(&the, counter_source);
    ck_assert_int_eq(run(&the, first, "k"), 1);
    xpud_module *second = load(&the, counter_source);
    xpud_module *third = load(&other, counter_source);
    ck_assert(xpud_module_get_info(second)->cached && xpud_module_get_info(third)->cached);
    ck_assert_uint_eq(xpud_module_get_info(second)->state_bytes, sizeof(int32_t));
    ck_assert_uint_eq(xpud_kernel_get_info(kernel_of(second, "k"))->param_count, 1);
    ck_assert_int_eq(run(&other, third, "k"), 1);
    assert_counts_from(second, 1);
    assert_counts_from(first, 2);
    assert_counts_from(load(&the, counter_source), 1);
    ck_assert_int_eq(run(&other, third, "k"), 2);
    xpud_module_unload(third);
    session_close(&other);
}
END_TEST

START_TEST(kernels_and_helpers_see_the_same_variables)
{
    xpud_module *module =
        load(&the, "global int total = 100;\n"
                   "global atomic_int items;\n"
                   "static int next(void) { static global int calls = 7; return ++calls; }\n"
                   "__attribute__((noinline)) int add(int x) { return total += x + next(); }\n"
                   "kernel void first(global int *o) { o[0] = add(1000); }\n"
                   "kernel void second(global int *o) { first(o); o[0] += next(); }\n"
                   "kernel void count(local int *unused) { atomic_fetch_add(&items, 1); }\n"
                   "kernel void reset(void) { total = 0; }\n"
                   "kernel void read(global int *o) { o[0] = total + atomic_load(&items); }\n");
    ck_assert_int_eq(run(&the, module, "first"), 1108);
    ck_assert_int_eq(run(&the, module, "second"), 2117 + 10);
    ck_assert_int_eq(run(&the, module, "read"), 2117);
    assert_ok(xpud_launch(the.queue, kernel_of(module, "reset"), RANGE(1), NULL, 0, NULL));
    for (int i = 0; i < 100; i++)
        assert_ok(xpud_launch(the.queue, kernel_of(module, "count"), RANGE(512),
                              ARGS(xpud_arg_local(64)), NULL));
    ck_assert_int_eq(run(&the, module, "read"), 100 * 512);
    xpud_module_unload(module);
}
END_TEST

START_TEST(initial_values_may_hold_addresses)
{
    xpud_module *first = load(&the, initial_source);
    assert_initial_source_shows(first, false);
    run(&the, first, "change");
    xpud_module *second = load(&the, initial_source);
    assert_initial_source_shows(second, false);
    assert_initial_source_shows(first, true);
    xpud_module_unload(first);
    xpud_module_unload(second);
}
END_TEST

START_TEST(a_recording_uses_the_variables_of_each_load)
{
    xpud_module *modules[] = {load(&the, counter_source), load(&the, counter_source)};
    int32_t *out = session_alloc(&the, XPUD_MEMORY_SHARED, 4 * sizeof *out);
    xpud_recording *recording;
    assert_ok(xpud_recording_open(the.context, &recording));
    for (int i = 0; i < 3; i++)
        assert_ok(xpud_record_launch(recording, kernel_of(modules[i / 2], "k"), RANGE(1),
                                     ARGS(xpud_arg_pointer(out + i)), NULL));
    assert_ok(xpud_replay(the.queue, recording, NULL));
    assert_ok(xpud_recording_set_arg(recording, 2, 0, xpud_arg_pointer(out + 3)));
    assert_ok(xpud_replay(the.queue, recording, NULL));
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    const int32_t expected[] = {3, 4, 1, 2};
    for (size_t i = 0; i < LENGTH(expected); i++)
        ck_assert_int_eq(out[i], expected[i]);
    xpud_recording_close(recording);
    assert_counts_from(modules[0], 5);
    assert_counts_from(modules[1], 3);
}
END_TEST

static xpud_module *load_binary(const xpud_binary *binary)
{
    xpud_module *module;
    assert_ok(xpud_module_load(the.context, NULL, binary->data, binary->size, NULL, &module));
    return module;
}

START_TEST(binaries_and_linked_programs_start_afresh)
{
    const char *const texts[] = {
        "extern global int n; int step(void); global int *global mine = &n;\n"
        "kernel void k(global int *o) { step(); o[0] = *mine; }",
        "global int n = 20; static global int by = 1; int step(void) { return n += by; }",
    };
    xpud_binary *objects[2];
    xpud_source inputs[2];
    for (size_t i = 0; i < LENGTH(texts); i++) {
        const xpud_source source = {"part.cl", texts[i], strlen(texts[i])};
        assert_ok(xpud_compile(the.context, &source, NULL, 0, VERSION_2, &objects[i]));
        inputs[i] = (xpud_source){"part.o", objects[i]->data, objects[i]->size};
    }
    xpud_binary *linked;
    xpud_binary *saved;
    assert_ok(xpud_link(the.context, inputs, LENGTH(inputs), &linked));
    xpud_module *module = load_binary(linked);
    ck_assert_int_eq(run(&the, module, "k"), 21);
    assert_ok(xpud_module_get_binary(module, &saved));
    assert_counts_from(load_binary(linked), 21);
    assert_counts_from(load_binary(saved), 21);
    assert_counts_from(module, 22);
    xpud_binary_free(saved);
    xpud_binary_free(linked);
    xpud_binary_free(objects[0]);
    xpud_binary_free(objects[1]);
}
END_TEST

#define STATE_BUNDLE "tests/kernels/state.xpb"

static xpud_module *load_bundle(void)
{
    xpud_module *module;
    assert_ok(
        xpud_module_load_file(the.context, test_build_path(STATE_BUNDLE).text, NULL, &module));
    return module;
}

START_TEST(a_bundle_starts_afresh)
{
    xpud_module *first = load_bundle();
    ck_assert_int_eq(run(&the, first, "k"), 11);
    assert_counts_from(load_bundle(), 11);
    assert_counts_from(first, 12);
}
END_TEST

START_TEST(a_raw_client_sees_no_extra_parameter_and_only_stateless_modules_share_a_handle)
{
    struct raw_client client = raw_client_open(&shared_daemon);
    Xpud__Launch launches[4] = {XPUD__LAUNCH__INIT, XPUD__LAUNCH__INIT, XPUD__LAUNCH__INIT,
                                XPUD__LAUNCH__INIT};
    for (int i = 0; i < 2; i++) {
        raw_load_kernel(&client, STATE_BUNDLE, "k", &launches[i]);
        raw_load_kernel(&client, BASIC_BUNDLE, "saxpy", &launches[2 + i]);
    }
    ck_assert_uint_ne(launches[0].module, launches[1].module);
    ck_assert_uint_eq(launches[2].module, launches[3].module);

    uint64_t address = raw_lease(&client, XPUD__MEMORY_KIND__MEMORY_SHARED);
    int queue = raw_open_queue(&client, false);
    Xpud__Launch *launch = &launches[0];
    launch->n_global = 1;
    launch->global = (uint64_t[]){1};
    launch->arg_kinds = (Xpud__ArgKind[]){XPUD__ARG_KIND__ARG_POINTER, XPUD__ARG_KIND__ARG_POINTER};
    launch->arg_types = (Xpud__Type[]){0, 0};
    launch->arg_sizes = (uint32_t[]){sizeof address, sizeof address};
    uint64_t addresses[] = {address, address};
    Xpud__Job job = XPUD__JOB__INIT;
    job.body_case = XPUD__JOB__BODY_LAUNCH;
    job.launch = launch;
    for (size_t count = 1; count <= 2; count++) {
        launch->n_arg_kinds = launch->n_arg_types = launch->n_arg_sizes = count;
        launch->arg_data = (ProtobufCBinaryData){count * sizeof address, (uint8_t *)addresses};
        raw_run(queue, &job, count == 1 ? XPUD__CODE__OK : XPUD__CODE__INVALID_ARGUMENT,
                count == 1 ? "" : "it takes 1 argument (int* o), but got 2");
    }
    ck_assert_int_eq(*(int32_t *)address_to_pointer(address), 11);
    close(queue);
    close(client.socket);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("state_loads");
    TCase *tcase = session_case(suite, "bundles");
    tcase_add_test(tcase, a_bundle_starts_afresh);
    tcase_add_test(tcase,
                   a_raw_client_sees_no_extra_parameter_and_only_stateless_modules_share_a_handle);
    if (!test_has_compiler()) {
        test_skip("program-scope variables in source", "clang is not installed");
        return suite;
    }
    tcase = session_case(suite, "loads");
    tcase_add_test(tcase, every_process_counts_from_one);
    tcase_add_test(tcase, two_loads_share_their_code_and_not_their_variables);
    tcase_add_test(tcase, kernels_and_helpers_see_the_same_variables);
    tcase_add_test(tcase, initial_values_may_hold_addresses);
    tcase_add_test(tcase, a_recording_uses_the_variables_of_each_load);
    tcase_add_test(tcase, binaries_and_linked_programs_start_afresh);
    return suite;
}
