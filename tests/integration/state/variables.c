#include "tests/integration/state/variables.h"

const char counter_source[] = "global int n = 0;\n"
                              "kernel void k(global int *o) { o[0] = ++n; }\n";

xpud_status try_load(const struct session *session, const char *source, xpud_module **module)
{
    const char *options = source[0] == '.' ? NULL : VERSION_2;
    return xpud_module_load(session->context, NULL, source, strlen(source), options, module);
}

xpud_module *load(const struct session *session, const char *source)
{
    xpud_module *module;
    assert_ok(try_load(session, source, &module));
    return module;
}

const xpud_kernel *kernel_of(const xpud_module *module, const char *name)
{
    const xpud_kernel *kernel;
    assert_ok(xpud_module_find_kernel(module, name, &kernel));
    return kernel;
}

const int32_t *run_for_all(const struct session *session, const xpud_module *module,
                           const char *name)
{
    int32_t *out = session_alloc(session, XPUD_MEMORY_SHARED, 64 * sizeof *out);
    memset(out, 0, 64 * sizeof *out);
    assert_ok(xpud_launch(session->queue, kernel_of(module, name), RANGE(1),
                          ARGS(xpud_arg_pointer(out)), NULL));
    assert_ok(xpud_queue_wait(session->queue, XPUD_FOREVER));
    return out;
}

int32_t run(const struct session *session, const xpud_module *module, const char *name)
{
    return run_for_all(session, module, name)[0];
}

void assert_counts_from(xpud_module *module, int32_t first)
{
    ck_assert_int_eq(run(&the, module, "k"), first);
    ck_assert_int_eq(run(&the, module, "k"), first + 1);
    xpud_module_unload(module);
}

void lose_worker(const struct daemon *daemon)
{
    struct session neighbour;
    int worker = daemon_worker_pid(daemon);
    session_open(&neighbour, daemon);
    session_assert_faults(&neighbour);
    session_close(&neighbour);
    ck_assert_int_ne(daemon_worker_pid(daemon), worker);
}

void assert_variables_lost(xpud_module *module)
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

const char initial_source[] =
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

void assert_initial_source_shows(const xpud_module *module, bool changed)
{
    const int32_t n = 5 + changed;
    const int32_t expected[] = {
        n, 3, n, 4, changed ? 12 : 2, changed ? 13 : 11, 'e', n, 4, -3, n, 5, 29, 1, 4, 3,
        9, 0, n, 1, 1 + changed};
    const int32_t *shown = run_for_all(&the, module, "show");
    for (size_t i = 0; i < LENGTH(expected); i++)
        ck_assert_msg(shown[i] == expected[i], "value %zu is %d, not %d", i, shown[i], expected[i]);
}

int32_t run_in_opencl(cl_program program)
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

cl_program build_from_binary(const unsigned char *binary, size_t size)
{
    cl_int error;
    cl_program program =
        clCreateProgramWithBinary(cl.context, 1, &cl.device, &size, &binary, NULL, &error);
    assert_cl(error);
    assert_cl(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    return program;
}

size_t variable_bytes(cl_program program)
{
    size_t size;
    assert_cl(clGetProgramBuildInfo(program, cl.device, CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE,
                                    sizeof size, &size, NULL));
    return size;
}

void start_with_quota(void)
{
    server_start("[limits]\nmemory = 16M\n");
    session_open(&the, &server);
}

void stop_server(void)
{
    session_close(&the);
    server_stop();
}

void assert_charged_until_unloaded(const char *source, int32_t first)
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
