/* Compiling, linking, and the binaries of loaded modules. */
#include "tests/harness/session.h"

#include "tests/harness/raw.h"

#define TEXT(name, text) ((xpud_source){name, text, strlen(text)})

static const char shared_header[] = "#include \"inner.h\"\n"
                                    "inline int twice(int x) { return 2 * x; }\n"
                                    "pair swap(pair);\n"
                                    "int place(void);\n"
                                    "extern constant int table[];\n"
                                    "kernel void mark(global int *out);\n";

static xpud_binary *compile(const char *text)
{
    const xpud_source headers[] = {
        TEXT("sub/shared.h", shared_header),
        TEXT("sub/inner.h", "typedef struct { int a, b; } pair;"),
    };
    xpud_binary *binary;
    assert_ok(xpud_compile(the.context, &TEXT("k.cl", text), headers, LENGTH(headers), "-Werror",
                           &binary));
    return binary;
}

static xpud_status link_two(const xpud_binary *a, const xpud_binary *b, xpud_binary **linked)
{
    const xpud_source objects[] = {{"a.o", a->data, a->size}, {NULL, b->data, b->size}};
    return xpud_link(the.context, objects, LENGTH(objects), linked);
}

static xpud_status load(const xpud_binary *binary, xpud_module **module)
{
    return xpud_module_load(the.context, NULL, binary->data, binary->size, NULL, module);
}

START_TEST(objects_and_libraries_link_into_kernels_that_run)
{
    xpud_binary *user = compile("#include <sub/shared.h>\n"
                                "static int own(void) { return 1000; }\n"
                                "constant int *constant last = &table[2];\n"
                                "kernel void use(global int *out) {\n"
                                "    out += 5 * get_global_id(0);\n"
                                "    out[0] = swap((pair){1, 2}).a + own();\n"
                                "    out[1] = twice(table[place()]);\n"
                                "    out[2] = *last;\n"
                                "    mark(out + 3);\n"
                                "}\n");
    xpud_binary *functions = compile("#include \"sub/shared.h\"\n"
                                     "static int own(void) { return 40; }\n"
                                     "static int use(void) { return get_global_id(0); }\n"
                                     "pair swap(pair p) { return (pair){twice(p.b), p.a}; }\n"
                                     "int place(void) { return use() + get_group_id(1); }\n"
                                     "kernel void mark(global int *out) { *out = own(); }\n");
    xpud_binary *data = compile("constant int table[] = {10, 20, 30};");
    xpud_binary *library;
    xpud_binary *whole;
    xpud_module *module;
    assert_status(link_two(functions, functions, &whole), XPUD_ERROR_BUILD_FAILED,
                  "mark is defined twice, in a.o and in object 2");
    assert_ok(link_two(user, functions, &library));
    assert_status(load(library, &module), XPUD_ERROR_BUILD_FAILED,
                  "the variable table is used but not defined");
    assert_ok(link_two(library, data, &whole));
    assert_ok(load(whole, &module));
    ck_assert_uint_eq(xpud_module_get_info(module)->kernel_count, 2);

    const xpud_kernel *kernel;
    const int expected[] = {1004, 20, 30, 40, 0, 1004, 40, 30, 40, 0};
    int *out = memset(session_alloc(&the, XPUD_MEMORY_SHARED, sizeof expected), 0, sizeof expected);
    assert_ok(xpud_module_find_kernel(module, "use", &kernel));
    assert_ok(xpud_launch(the.queue, kernel, RANGE(2), ARGS(xpud_arg_pointer(out)), NULL));
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    ck_assert_mem_eq(out, expected, sizeof expected);

    xpud_module_unload(module);
    xpud_binary *all[] = {user, functions, data, library, whole};
    for (size_t i = 0; i < LENGTH(all); i++)
        xpud_binary_free(all[i]);
}
END_TEST

START_TEST(a_modules_binary_says_the_same_in_either_form)
{
    static const char source[] = "__attribute__((vec_type_hint(uint4)))\n"
                                 "kernel void k(global const uint *restrict in) {}\n";
    xpud_module *module;
    xpud_binary *binary;
    assert_ok(xpud_module_load(the.context, NULL, source, strlen(source), NULL, &module));
    assert_ok((_i ? xpud_module_get_portable : xpud_module_get_binary)(module, &binary));
    xpud_module_unload(module);
    assert_ok(load(binary, &module));

    const xpud_kernel *kernel;
    assert_ok(xpud_module_get_kernel(module, 0, &kernel));
    const xpud_kernel_info *info = xpud_kernel_get_info(kernel);
    ck_assert_str_eq(info->attributes, "vec_type_hint(uint4)");
    ck_assert_str_eq(info->params[0]->name, "in");
    ck_assert_str_eq(info->params[0]->type_name, "uint*");
    ck_assert_uint_eq(info->params[0]->qualifiers, XPUD_PARAM_CONST | XPUD_PARAM_RESTRICT);
    xpud_module_unload(module);
    xpud_binary_free(binary);
}
END_TEST

START_TEST(a_module_may_have_no_kernel)
{
    xpud_binary *binary = compile("");
    xpud_module *module;
    const xpud_kernel *kernel;
    assert_ok(load(binary, &module));
    ck_assert_uint_eq(xpud_module_get_info(module)->kernel_count, 0);
    assert_status(xpud_module_find_kernel(module, "k", &kernel), XPUD_ERROR_NOT_FOUND, "has none");
    xpud_module_unload(module);
    xpud_binary_free(binary);

    static const char variable[] = "constant int answer = 42;";
    assert_ok(xpud_module_load(the.context, NULL, variable, strlen(variable), NULL, &module));
    ck_assert_uint_eq(xpud_module_get_info(module)->kernel_count, 0);
    xpud_module_unload(module);
}
END_TEST

START_TEST(refusals_name_their_cause)
{
    const xpud_source bad = TEXT("bad.cl", "#warning first\nint x = ;");
    xpud_binary *binary;
    assert_status(xpud_compile(the.context, &bad, NULL, 0, NULL, &binary), XPUD_ERROR_BUILD_FAILED,
                  "bad.cl:1:2: warning: first");
    assert_status(xpud_compile(the.context, &bad, NULL, 0, "-O9", &binary),
                  XPUD_ERROR_INVALID_ARGUMENT, "-O9");
    assert_status(xpud_compile(the.context, &bad, &TEXT("", "x"), 1, NULL, &binary),
                  XPUD_ERROR_INVALID_ARGUMENT, "header 1");
    assert_status(xpud_compile(the.context, &bad, NULL, 1, NULL, &binary),
                  XPUD_ERROR_INVALID_ARGUMENT, "NULL");
    assert_status(xpud_link(the.context, &bad, 1, &binary), XPUD_ERROR_BAD_MODULE,
                  "bad.cl: it is not SPIR-V");
    assert_status(xpud_link(the.context, NULL, 0, &binary), XPUD_ERROR_INVALID_ARGUMENT,
                  "no objects");
    ck_assert_ptr_null(binary);
}
END_TEST

/* More than run at once on a small machine, so that some are cancelled while they wait. */
#define ENDLESS_BUILDS 4

START_TEST(closing_a_context_cancels_its_builds)
{
    static char endless[] =
        "#if __INCLUDE_LEVEL__ < 60\n#include __FILE__\n#include __FILE__\n#endif\n";
    Xpud__SourceFile file = XPUD__SOURCE_FILE__INIT;
    Xpud__ModuleSource source = XPUD__MODULE_SOURCE__INIT;
    file.content = (ProtobufCBinaryData){strlen(endless), (uint8_t *)endless};
    source.main = &file;
    struct failure failure;
    int fd = memfd_from_message("source", &source.base, &failure);
    struct raw_client client = raw_client_open(&shared_daemon);
    Xpud__ContextHandle handle = XPUD__CONTEXT_HANDLE__INIT;
    handle.context = client.context;

    Xpud__Request build = RAW_REQUEST(BUILD_BINARY, build_binary, &handle);
    for (build.id = 1; build.id <= ENDLESS_BUILDS; build.id++)
        raw_send(client.socket, &build.base, fd);
    Xpud__Request end = RAW_REQUEST(CLOSE_CONTEXT, close_context, &handle);
    end.id = build.id;
    raw_send(client.socket, &end.base, -1);
    for (int i = 0; i <= ENDLESS_BUILDS; i++) {
        Xpud__Reply *reply = raw_receive(client.socket, &xpud__reply__descriptor, NULL);
        ck_assert(reply && (reply->id == end.id) == (reply->failure == NULL));
        message_free(reply);
    }
    close(fd);
    close(client.socket);
}
END_TEST

START_TEST(only_its_holder_gets_a_modules_binary)
{
    struct raw_client holder = raw_client_open(&shared_daemon);
    struct raw_client other = raw_client_open(&shared_daemon);
    Xpud__Launch launch = XPUD__LAUNCH__INIT;
    raw_load_kernel(&holder, BASIC_BUNDLE, "increment", &launch);
    Xpud__GetBinary message = XPUD__GET_BINARY__INIT;
    message.context = other.context;
    message.module = launch.module;
    raw_expect_refusal(other.socket, &RAW_REQUEST(GET_BINARY, get_binary, &message), -1,
                       XPUD__CODE__NOT_FOUND, "has no module");
    close(holder.socket);
    close(other.socket);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("binaries");
    if (!test_has_compiler()) {
        test_skip("binaries", "no OpenCL C compiler is installed");
        return suite;
    }
    TCase *tcase = session_case(suite, "binaries");
    tcase_add_test(tcase, objects_and_libraries_link_into_kernels_that_run);
    tcase_add_loop_test(tcase, a_modules_binary_says_the_same_in_either_form, 0, 2);
    tcase_add_test(tcase, a_module_may_have_no_kernel);
    tcase_add_test(tcase, refusals_name_their_cause);
    tcase_add_test(tcase, closing_a_context_cancels_its_builds);
    tcase_add_test(tcase, only_its_holder_gets_a_modules_binary);
    return suite;
}
