/* Program-scope variables: each load has its own, is charged for them, and keeps them. */
#include "tests/harness/opencl.h"

#include <spirv/unified1/spirv.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "tests/harness/raw.h"
#include "tests/harness/server.h"

#define MIB (1ULL << 20)
#define VERSION_2 "-cl-std=CL2.0"
#define QUOTA "[limits]\nmemory = 16M\n"

static const char counter_source[] = "global int n = 0;\n"
                                     "kernel void k(global int *o) { o[0] = ++n; }\n";

static const char counter_ptx[] = ".version 7.0\n.target sm_70\n.address_size 64\n"
                                  ".global .u32 n = 40;\n"
                                  ".global .b8 room[%llu];\n"
                                  ".visible .entry k(.param .u64 o) {\n"
                                  "  .reg .u64 %%p; .reg .u32 %%v;\n"
                                  "  ld.param.u64 %%p, [o];\n"
                                  "  atom.global.add.u32 %%v, [n], 1;\n"
                                  "  add.u32 %%v, %%v, 1;\n"
                                  "  st.global.u32 [%%p], %%v;\n"
                                  "  ret; }\n";

static xpud_status try_load(const struct session *session, const char *source, xpud_module **module)
{
    const char *options = source[0] == '.' ? NULL : VERSION_2;
    return xpud_module_load(session->context, NULL, source, strlen(source), options, module);
}

static xpud_module *load(const struct session *session, const char *source)
{
    xpud_module *module;
    assert_ok(try_load(session, source, &module));
    return module;
}

static const xpud_kernel *kernel_of(const xpud_module *module, const char *name)
{
    const xpud_kernel *kernel;
    assert_ok(xpud_module_find_kernel(module, name, &kernel));
    return kernel;
}

/* Runs one work-item of a kernel that takes a zeroed array of 64 ints, and returns the array. */
static const int32_t *run_for_all(const struct session *session, const xpud_module *module,
                                  const char *name)
{
    int32_t *out = session_alloc(session, XPUD_MEMORY_SHARED, 64 * sizeof *out);
    memset(out, 0, 64 * sizeof *out);
    assert_ok(xpud_launch(session->queue, kernel_of(module, name), RANGE(1),
                          ARGS(xpud_arg_pointer(out)), NULL));
    assert_ok(xpud_queue_wait(session->queue, XPUD_FOREVER));
    return out;
}

static int32_t run(const struct session *session, const xpud_module *module, const char *name)
{
    return run_for_all(session, module, name)[0];
}

/* The module has a kernel k that counts from `first` on. This unloads it. */
static void assert_counts_from(xpud_module *module, int32_t first)
{
    ck_assert_int_eq(run(&the, module, "k"), first);
    ck_assert_int_eq(run(&the, module, "k"), first + 1);
    xpud_module_unload(module);
}

static void lose_worker(const struct daemon *daemon)
{
    struct session neighbour;
    int worker = daemon_worker_pid(daemon);
    session_open(&neighbour, daemon);
    session_assert_faults(&neighbour);
    session_close(&neighbour);
    ck_assert_int_ne(daemon_worker_pid(daemon), worker);
}

/* This unloads the module. */
static void assert_variables_lost(xpud_module *module)
{
    int32_t *out = session_alloc(&the, XPUD_MEMORY_SHARED, sizeof *out);
    *out = -1;
    assert_ok(xpud_launch(the.queue, kernel_of(module, "k"), RANGE(1), ARGS(xpud_arg_pointer(out)),
                          NULL));
    assert_status(xpud_queue_wait(the.queue, XPUD_FOREVER), XPUD_ERROR_MEMORY_LOST,
                  "the module's variables did not survive");
    assert_ok(xpud_queue_clear_error(the.queue));
    ck_assert_int_eq(*out, -1);
    xpud_module_unload(module);
}

/* ---- Each load has its own ---- */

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

static const char initial_source[] =
    "global int n = 5, zero, table[4] = {1, 2, 3, 4};\n"
    "constant int primes[] = {7, 11, 13};\n"
    "global int *global inner = &table[2];\n"
    "global int *global both[] = {&n, &zero, table + 4};\n"
    "global int *constant fixed = &table[1];\n"
    "constant int *global prime = &primes[1];\n"
    "constant char *global word = \"hello\";\n"
    "int *global anywhere = &n;\n"
    "global long number = (long)&table[3];\n"
    "global struct { char c; global int *p; double d; short3 v; bool b; } mixed =\n"
    "    {-3, &n, 2.5, (short3)(-1, 2, 30), true};\n"
    "global struct __attribute__((packed)) { char c; global int *p; } tight = {1, &table[3]};\n"
    "global int sparse[2][100000] = {{1}, {0, 2}};\n"
    "global char aligned __attribute__((aligned(4096))) = 9;\n"
    "kernel void change(global int *o) { n++; table[1] += 10; prime = &primes[2]; }\n"
    "kernel void show(global int *o) {\n"
    "    global int *own[] = {&zero, &n};\n"
    "    int all[] = {n, *inner, *both[0], both[2][-1], *fixed, *prime, word[1], *anywhere,\n"
    "        *(global int *)number, mixed.c, *mixed.p, 2 * mixed.d, mixed.v.x + mixed.v.z,\n"
    "        mixed.b, *tight.p, sparse[0][0] + sparse[1][1] + sparse[1][99999], aligned,\n"
    "        (long)&aligned % 4096, *own[o[0] + 1], both[1] == &zero, prime - primes};\n"
    "    for (int i = 0; i < sizeof all / 4; i++) o[i] = all[i];\n"
    "    if (o[63]) printf(\"%s %d\", \"hello\", n);\n"
    "}\n";

static void assert_initial_source_shows(const xpud_module *module, bool changed)
{
    const int32_t n = 5 + changed;
    const int32_t expected[] = {
        n, 3, n, 4, changed ? 12 : 2, changed ? 13 : 11, 'e', n, 4, -3, n, 5, 29, 1, 4, 3,
        9, 0, n, 1, 1 + changed};
    const int32_t *shown = run_for_all(&the, module, "show");
    for (size_t i = 0; i < LENGTH(expected); i++)
        ck_assert_msg(shown[i] == expected[i], "value %zu is %d, not %d", i, shown[i], expected[i]);
}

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

/* ---- OpenCL ---- */

static int32_t run_in_opencl(cl_program program)
{
    int32_t value = 0;
    cl_int error;
    cl_kernel kernel = opencl_kernel(program, "k");
    cl_mem out = clCreateBuffer(cl.context, CL_MEM_READ_WRITE, sizeof value, NULL, &error);
    assert_cl(error);
    assert_cl(clSetKernelArg(kernel, 0, sizeof out, &out));
    assert_cl(clEnqueueTask(cl.queue, kernel, 0, NULL, NULL));
    assert_cl(clEnqueueReadBuffer(cl.queue, out, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL));
    assert_cl(clReleaseMemObject(out));
    assert_cl(clReleaseKernel(kernel));
    return value;
}

static cl_program build_from_binary(const unsigned char *binary, size_t size)
{
    cl_int error;
    cl_program program =
        clCreateProgramWithBinary(cl.context, 1, &cl.device, &size, &binary, NULL, &error);
    assert_cl(error);
    assert_cl(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    return program;
}

static cl_program rebuild_from_binary(cl_program program)
{
    size_t size;
    assert_cl(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    unsigned char *binary = malloc(size);
    assert_cl(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    cl_program copy = build_from_binary(binary, size);
    free(binary);
    return copy;
}

static size_t variable_bytes(cl_program program)
{
    size_t size;
    assert_cl(clGetProgramBuildInfo(program, cl.device, CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE,
                                    sizeof size, &size, NULL));
    return size;
}

START_TEST(each_opencl_program_has_its_own_variables_and_reports_their_size)
{
    cl_program first = opencl_build(&cl, counter_source, VERSION_2);
    ck_assert_int_eq(run_in_opencl(first), 1);
    cl_program others[] = {opencl_build(&cl, counter_source, VERSION_2),
                           opencl_build(&cl, counter_source, "-cl-std=CL3.0"),
                           rebuild_from_binary(first)};
    for (size_t i = 0; i < LENGTH(others); i++) {
        ck_assert_int_eq(run_in_opencl(others[i]), 1);
        ck_assert_uint_eq(variable_bytes(others[i]), sizeof(int32_t));
        assert_cl(clReleaseProgram(others[i]));
    }
    ck_assert_int_eq(run_in_opencl(first), 2);
    assert_cl(clReleaseProgram(first));

    cl_program plain = opencl_build(
        &cl, "constant int t[] = {1, 2}; kernel void k(global int *o) { *o = t[*o & 1]; }", NULL);
    ck_assert_uint_eq(variable_bytes(plain), 0);
    assert_cl(clReleaseProgram(plain));
}
END_TEST

/* ---- Quotas, and the loss of a worker ---- */

static void start_with_quota(void)
{
    server_start(QUOTA);
    session_open(&the, &server);
}

static void stop(void)
{
    session_close(&the);
    server_stop();
}

static const char *const too_large[] = {
    "global int a[32 << 20]; kernel void k(global int *o) { *o = ++a[*o]; }",
    "kernel void k(global int *o) { static global int a[32 << 20] = {1}; *o = ++a[*o]; }",
    "constant int a[32 << 20] = {1}; kernel void k(global int *o) { *o = a[*o]; }",
    "global const int a[32 << 20] = {0}; kernel void k(global int *o) { *o = a[*o]; }",
};

START_TEST(variables_over_the_quota_are_refused_by_name)
{
    xpud_module *module;
    start_with_quota();
    for (size_t i = 0; i < LENGTH(too_large); i++) {
        assert_status(try_load(&the, too_large[i], &module), XPUD_ERROR_LIMIT,
                      "program-scope variables take 128 MiB");
        assert_contains(xpud_last_error(), "memory = 16.0 MiB");
    }
    assert_status(
        try_load(&the, "global char a[5L << 30]; kernel void k(void) { a[1]++; }", &module),
        XPUD_ERROR_LIMIT, "the variable 'a' is larger than the limit");
    stop();
}
END_TEST

/* `source` has 10 MiB of variables, and a kernel that counts from `first` on. */
static void assert_charged_until_unloaded(const char *source, int32_t first)
{
    xpud_module *refused;
    void *buffer;
    for (int round = 0; round < 3; round++) {
        xpud_module *module = load(&the, source);
        assert_status(try_load(&the, source, &refused), XPUD_ERROR_LIMIT, "memory = 16.0 MiB");
        assert_status(xpud_alloc(the.context, XPUD_MEMORY_DEVICE, 10 * MIB, &buffer),
                      XPUD_ERROR_LIMIT, "memory = 16.0 MiB");
        assert_counts_from(module, first);
    }
    assert_ok(xpud_alloc(the.context, XPUD_MEMORY_DEVICE, 12 * MIB, &buffer));
}

static const char ten_mib_source[] =
    "global int a[10 << 18]; kernel void k(global int *o) { *o = ++a[*o + 2000000]; }";

START_TEST(variables_are_charged_until_they_are_unloaded)
{
    start_with_quota();
    assert_charged_until_unloaded(ten_mib_source, 1);
    stop();
}
END_TEST

START_TEST(variables_survive_the_loss_of_a_worker)
{
    server_start("");
    session_open(&the, &server);
    xpud_module *counter = load(&the, counter_source);
    xpud_module *pointers = load(&the, initial_source);
    ck_assert_int_eq(run(&the, counter, "k"), 1);
    run(&the, pointers, "change");
    lose_worker(&server);
    ck_assert_int_eq(run(&the, counter, "k"), 2);
    assert_initial_source_shows(pointers, true);

    /* A context that faults among others moves to a worker of its own. */
    struct session neighbour;
    session_open(&neighbour, &server);
    session_assert_faults(&the);
    ck_assert_int_eq(run(&the, counter, "k"), 3);
    assert_initial_source_shows(pointers, true);
    assert_counts_from(load(&the, counter_source), 1);
    xpud_module_unload(counter);
    xpud_module_unload(pointers);
    session_close(&neighbour);
    stop();
}
END_TEST

/* Such a driver has device memory that the worker cannot map, and that goes with its process. */
START_TEST(variables_that_a_driver_cannot_keep_are_never_reset)
{
    setenv("XPUD_CPU_DISCRETE", "1", 1);
    server_start("");
    session_open(&the, &server);
    xpud_module *module = load(&the, initial_source);
    assert_initial_source_shows(module, false);
    xpud_module_unload(module);
    module = load(&the, counter_source);
    ck_assert_int_eq(run(&the, module, "k"), 1);
    lose_worker(&server);
    assert_variables_lost(module);
    assert_counts_from(load(&the, counter_source), 1);
    stop();
}
END_TEST

START_TEST(freed_memory_makes_room_for_variables)
{
    struct session other;
    start_with_quota();
    session_open(&other, &server);
    const struct session *freer = _i ? &other : &the;
    assert_ok(xpud_free(freer->context, session_alloc(freer, XPUD_MEMORY_DEVICE, 10 * MIB)));
    assert_counts_from(load(&the, ten_mib_source), 1);
    session_close(&other);
    stop();
}
END_TEST

/* The module is unloaded while a job runs, and its context makes no call after that job. */
START_TEST(unloaded_variables_make_room_for_the_next_load)
{
    struct session other;
    start_with_quota();
    session_open(&other, &server);
    const struct session *freer = _i ? &other : &the;
    xpud_module *module = load(freer, ten_mib_source);
    struct held_kernel hold = hold_start(freer, freer->queue);
    xpud_module_unload(module);
    hold_release(&hold);
    assert_counts_from(load(&the, ten_mib_source), 1);
    session_close(&other);
    stop();
}
END_TEST

/* ---- What release 0.2.0 stored ---- */

#define HEADER(id_bound) SpvMagicNumber, 0x10000, 0, id_bound, 0
#define OP(name, ...) \
    sizeof((uint32_t[]){0, ##__VA_ARGS__}) / sizeof(uint32_t) << 16 | SpvOp##name, ##__VA_ARGS__

/* global int n = 30; kernel void k(global int *o) { *o = ++n; } */
static const uint32_t stored_spirv[] = {
    HEADER(13),
    OP(Capability, SpvCapabilityAddresses),
    OP(Capability, SpvCapabilityKernel),
    OP(MemoryModel, SpvAddressingModelPhysical64, SpvMemoryModelOpenCL),
    OP(EntryPoint, SpvExecutionModelKernel, 1, 'k'),
    OP(TypeVoid, 2),
    OP(TypeInt, 3, 32, 0),
    OP(TypePointer, 4, SpvStorageClassCrossWorkgroup, 3),
    OP(Constant, 3, 5, 1),
    OP(Constant, 3, 6, 30),
    OP(Variable, 4, 7, SpvStorageClassCrossWorkgroup, 6),
    OP(TypeFunction, 8, 2, 4),
    OP(Function, 2, 1, 0, 8),
    OP(FunctionParameter, 4, 9),
    OP(Label, 10),
    OP(Load, 3, 11, 7),
    OP(IAdd, 3, 12, 11, 5),
    OP(Store, 7, 12),
    OP(Store, 9, 12),
    OP(Return),
    OP(FunctionEnd),
};

/* A bundle of format 1, before and after that SPIR-V. Its PTX has the variable in its code. */
static const char stored_bundle_head[] =
    "\x89XPB\r\n\x1a\n"
    "\x01\x00\x00\x00\x66\x02\x00\x00" /* the version, the payload's size, and its SHA-256 */
    "\x6e\xae\xa1\xd9\x2b\x70\xac\xb9\xaa\x1d\x57\x31\xc5\x0b\x08\xbe"
    "\x5c\x43\x30\xe6\x88\xc8\x61\xe5\xd7\xee\xbe\x14\xac\xad\xfe\x5a"
    "\x0a\x98\x02"; /* field 1 */
static const char stored_bundle_tail[] =
    "\x12\xc6\x02" /* field 2 */
    ".version 6.3\n.target sm_70\n.address_size 64\n"
    ".global .align 4 .u32 module_$_n = 30;\n"
    ".visible .entry k(\n\t.param .u64 o,\n\t.param .align 8 .b8 xpud$range[32]\n)\n"
    "{ .reg .u64 %p; .reg .u32 %v; ld.param.u64 %p, [o];\n"
    "  ld.global.u32 %v, [module_$_n]; add.u32 %v, %v, 1;\n"
    "  st.global.u32 [module_$_n], %v; st.global.u32 [%p], %v; ret; }\n"
    "\x18\x02"; /* field 3: convention 2 */

struct stored {
    unsigned char data[1024];
    size_t size;
};

static void stored_add(struct stored *stored, const void *data, size_t size)
{
    ck_assert_uint_le(stored->size + size, sizeof stored->data);
    memcpy(stored->data + stored->size, data, size);
    stored->size += size;
}

static struct stored stored_code(bool bundle)
{
    struct stored code = {0};
    stored_add(&code, stored_bundle_head, bundle ? sizeof stored_bundle_head - 1 : 0);
    stored_add(&code, stored_spirv, sizeof stored_spirv);
    stored_add(&code, stored_bundle_tail, bundle ? sizeof stored_bundle_tail - 1 : 0);
    return code;
}

/* In format 1 of docs/protocol.md. */
static struct stored stored_opencl_binary(struct stored code)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < code.size; i++)
        hash = (hash ^ code.data[i]) * 0x100000001b3;
    struct stored binary = {0};
    stored_add(&binary, "\x89XCL\r\n\x1a\n", 8);
    stored_add(&binary, (uint32_t[]){1, CL_PROGRAM_BINARY_TYPE_EXECUTABLE}, 8);
    stored_add(&binary, (uint64_t[]){code.size, hash}, 16);
    stored_add(&binary, code.data, code.size);
    return binary;
}

START_TEST(the_variables_of_a_stored_bundle_are_private_charged_and_kept)
{
    const struct stored bundle = stored_code(true);
    xpud_module *modules[2];
    start_with_quota();
    double used_bytes = daemon_metric(&server, "xpud_memory_used_bytes", "");
    for (size_t i = 0; i < LENGTH(modules); i++)
        assert_ok(xpud_module_load(the.context, NULL, bundle.data, bundle.size, NULL, &modules[i]));
    ck_assert_double_eq(daemon_metric(&server, "xpud_memory_used_bytes", ""), used_bytes + 4 * MIB);
    ck_assert_int_eq(run(&the, modules[0], "k"), 31);
    lose_worker(&server);
    assert_counts_from(modules[1], 31);
    assert_counts_from(modules[0], 32);
    stop();
}
END_TEST

START_TEST(the_variables_of_a_stored_opencl_binary_are_private)
{
    const struct stored binary = stored_opencl_binary(stored_code(_i));
    cl_program first = build_from_binary(binary.data, binary.size);
    ck_assert_int_eq(run_in_opencl(first), 31);
    cl_program second = build_from_binary(binary.data, binary.size);
    ck_assert_uint_eq(variable_bytes(second), sizeof(int32_t));
    ck_assert_int_eq(run_in_opencl(second), 31);
    ck_assert_int_eq(run_in_opencl(first), 32);
    assert_cl(clReleaseProgram(first));
    assert_cl(clReleaseProgram(second));
}
END_TEST

/* ---- Hand-written PTX ---- */

static const char *ptx_with_room(uint64_t bytes)
{
    static char text[sizeof counter_ptx + 32];
    snprintf(text, sizeof text, counter_ptx, (unsigned long long)bytes);
    return text;
}

/* Whether the device loads PTX. If not, this reports the test as skipped. */
static bool device_takes_ptx(const char *test)
{
    xpud_module *module;
    xpud_status status = try_load(&the, ptx_with_room(1), &module);
    if (status == XPUD_ERROR_UNSUPPORTED)
        test_skip(test, "the device does not take PTX");
    else
        assert_ok(status);
    xpud_module_unload(module);
    return status == XPUD_OK;
}

START_TEST(the_variables_of_ptx_are_private_charged_and_never_reset)
{
    start_with_quota();
    if (device_takes_ptx("the variables of hand-written PTX")) {
        xpud_module *module = load(&the, ptx_with_room(1));
        ck_assert_int_eq(run(&the, module, "k"), 41);
        assert_counts_from(load(&the, ptx_with_room(1)), 41);
        ck_assert_int_eq(run(&the, module, "k"), 42);
        lose_worker(&server);
        assert_variables_lost(module);
        assert_status(try_load(&the, ptx_with_room(128 * MIB), &module), XPUD_ERROR_LIMIT,
                      "program-scope variables take 128 MiB");
        assert_charged_until_unloaded(ptx_with_room(10 * MIB - 8), 41);
    }
    stop();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("state");
    TCase *tcase = session_case(suite, "bundles");
    tcase_add_test(tcase, a_bundle_starts_afresh);
    tcase_add_test(tcase,
                   a_raw_client_sees_no_extra_parameter_and_only_stateless_modules_share_a_handle);
    tcase_add_test(test_case(suite, "ptx"),
                   the_variables_of_ptx_are_private_charged_and_never_reset);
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
    tcase = opencl_case(suite, "opencl");
    tcase_add_test(tcase, each_opencl_program_has_its_own_variables_and_reports_their_size);
    tcase_add_loop_test(tcase, the_variables_of_a_stored_opencl_binary_are_private, 0, 2);
    tcase = test_case(suite, "keeping");
    tcase_add_test(tcase, variables_over_the_quota_are_refused_by_name);
    tcase_add_test(tcase, variables_are_charged_until_they_are_unloaded);
    tcase_add_test(tcase, variables_survive_the_loss_of_a_worker);
    tcase_add_loop_test(tcase, freed_memory_makes_room_for_variables, 0, 2);
    tcase_add_loop_test(tcase, unloaded_variables_make_room_for_the_next_load, 0, 2);
    tcase_add_test(tcase, the_variables_of_a_stored_bundle_are_private_charged_and_kept);
    if (test_device_is_cpu())
        tcase_add_test(tcase, variables_that_a_driver_cannot_keep_are_never_reset);
    else
        test_skip("variables that a driver cannot keep", "only the CPU device can imitate that");
    return suite;
}
