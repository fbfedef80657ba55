/* What OpenCL C takes from C and from clang, and sub-group functions in C's control flow. */
#include "tests/integration/language/source.h"

#define OPENCL_3 "-cl-std=CL3.0"
#define KERNEL "kernel void k(global int *o) { int i = get_local_id(0); "
#define ACTIVE "sub_group_ballot(1).x"

struct four_items {
    const char *source;
    int right[4];
};

static void check_four_items(const struct four_items *example)
{
    int values[4] = {0};
    source_load(example->source, OPENCL_3);
    source_run("k", &(xpud_range){1, {4}, {4}}, values, sizeof values);
    for (int i = 0; i < 4; i++)
        ck_assert_int_eq(values[i], example->right[i]);
}

static const struct four_items loops[] = {
    {KERNEL "bool done = false; while (!done) if (sub_group_broadcast_first(i) == i) {"
            "o[i] = sub_group_non_uniform_reduce_add(1); done = true; } }",
     {1, 1, 1, 1}},
    {KERNEL "for (int j = 0; j < 4; j++) if (j == i / 2) { o[i] = " ACTIVE "; break; } }",
     {3, 3, 12, 12}},
    {KERNEL "for (;;) if (sub_group_elect()) { o[i] = " ACTIVE "; break; }"
            "o[i] += 100 * " ACTIVE "; }",
     {1501, 1502, 1504, 1508}},
    {"int f(int i) { for (int j = 0; j < 3; j++) if (j == i) return " ACTIVE "; return 0; }" KERNEL
     "o[i] = f(i); o[i] += 100 * " ACTIVE "; }",
     {1501, 1502, 1504, 1500}},
    {"int f(void) { for (;;) if (sub_group_elect()) return " ACTIVE "; }" KERNEL "o[i] = f(); }",
     {1, 2, 4, 8}},
    {KERNEL "int j = 0; while (j++ < 2) { o[i] = o[i] * 16 + " ACTIVE "; if (i & 1) continue;"
            "o[i] = o[i] * 16 + " ACTIVE "; } }",
     {0xf5f5, 0xff, 0xf5f5, 0xff}},
    {KERNEL "for (int j = 0;; j++) { o[i] = " ACTIVE "; if (i == 3) return; if (j == i) break; }"
            "o[i] += 100 * " ACTIVE "; }",
     {715, 706, 704, 15}},
    {KERNEL "for (int a = 0; a < 2; a++) for (int b = 0; b < 2; b++)"
            "if (2 * a + b == i) { o[i] = " ACTIVE "; goto out; }"
            "out: o[i] += 100 * " ACTIVE "; }",
     {1501, 1502, 1504, 1508}},
};

START_TEST(a_sub_group_call_sees_the_items_of_its_iteration)
{
    check_four_items(&loops[_i]);
}
END_TEST

#define NODE "struct N { int v; constant struct N *next; };"
#define WALK(start) \
    KERNEL "constant struct N *p = " start "; while (o[i]++ < i) p = p->next; o[i] = p->v; }"

static const struct four_items examples[] = {
    {NODE "constant struct N ring[] = {{1, ring + 1}, {2, ring}};" WALK("ring"), {1, 2, 1, 2}},
    {NODE "extern constant struct N b, c;"
          "constant struct N a = {1, &b}, b = {2, &c}, c = {3, &a};" WALK("&a"),
     {1, 2, 3, 1}},
    {KERNEL "float x = i; o[i] = 100 * __builtin_tanf(x) + tan(x - i); }", {0, 155, -218, -14}},
    {KERNEL "o[i] = __builtin_ldexp(__builtin_cbrt(27.0 + o[i]), i) +"
            "100 * __builtin_hypotf(3 * i, 4 * i) + 0.5; }",
     {3, 506, 1012, 1524}},
    {KERNEL "o[i] = __builtin_lroundf(i + 0.5f) + 10 * __builtin_llrint(i + 0.5) +"
            "100 * __builtin_lround(__builtin_powi(2, i)); }",
     {101, 222, 423, 844}},
    {KERNEL "o[i] = i; } kernel void other(global int *o) {"
            "char text[2] = {*o}; *o = __builtin_strlen(text); }",
     {0, 1, 2, 3}},
    {KERNEL "__atomic_fetch_add(o, i + 1, __ATOMIC_RELAXED); barrier(CLK_GLOBAL_MEM_FENCE);"
            "if (i) return;"
            "int seen = 9; const global int *first = o;"
            "__atomic_store_n(o + 1, __atomic_load_n(first, __ATOMIC_ACQUIRE), __ATOMIC_RELEASE);"
            "o[2] = __atomic_compare_exchange_n(o + 1, &seen, 7, 0, __ATOMIC_SEQ_CST, 0);"
            "o[2] += 2 * __atomic_compare_exchange_n(o + 1, &seen, 7, 0, __ATOMIC_SEQ_CST, 0);"
            "o[3] = __atomic_sub_fetch(o, 4, __ATOMIC_SEQ_CST) + seen; }",
     {6, 7, 2, 16}},
    {"inline int f(int i) { return i + 1; } __attribute__((noinline)) inline int g(int i) {"
     "return 2 * i; }" KERNEL "o[i] = g(f(i)); }",
     {2, 4, 6, 8}},
    /* Each lane is written twice, on which LLVM 15's SLP vectoriser can loop for ever. */
    {"#define EACH(f) f(0) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11) f(12) f(13) "
     "f(14) f(15)\n"
     "#define FIRST(n) v[n] = x;\n#define SECOND(n) v[n] = a[n] = x >> n;\n" KERNEL
     "uint x = o[i] + 0x1234 * i; uchar16 v; uchar a[16]; EACH(FIRST) EACH(SECOND)"
     "o[i] = a[i] + 1000 * (v + v.sfedcba9876543210)[i]; }",
     {0, 26026, 27026, 214211}},
    {"inline " KERNEL "o[i] = i; }", {0, 1, 2, 3}},
};

START_TEST(an_example_gives_its_values)
{
    check_four_items(&examples[_i]);
}
END_TEST

START_TEST(a_constructor_is_refused)
{
    const char text[] = "__attribute__((constructor)) void early(void) {}" KERNEL "}";
    xpud_module *module;
    assert_status(xpud_module_load(the.context, "early.cl", text, strlen(text), NULL, &module),
                  XPUD_ERROR_BUILD_FAILED, "early has __attribute__((constructor))");
}
END_TEST

#define INLINES(own) \
    "inline int own(void) { return " own "; } extern inline int both(void) { return 1000; }"

START_TEST(external_inline_definitions_link)
{
    const char *const texts[] = {
        INLINES("1") "extern inline int f(void) { return 10 * own(); }"
                     "inline int g(void) { return 100; } int g(void);",
        INLINES("2") "int f(void), g(void);" KERNEL "o[i] = own() + f() + g() + both(); }",
    };
    xpud_binary *objects[2];
    xpud_source inputs[2];
    for (int i = 0; i < 2; i++) {
        const xpud_source source = {"part.cl", texts[i], strlen(texts[i])};
        assert_ok(xpud_compile_portable(the.context, &source, NULL, 0, NULL, &objects[i]));
        inputs[i] = (xpud_source){"part", objects[i]->data, objects[i]->size};
    }
    xpud_binary *linked;
    assert_ok(xpud_link_portable(the.context, inputs, 2, &linked));
    source_load_bytes(linked->data, linked->size, NULL);
    int sum = 0;
    source_run("k", RANGE(1), &sum, sizeof sum);
    ck_assert_int_eq(sum, 1112);
    xpud_binary_free(linked);
    xpud_binary_free(objects[0]);
    xpud_binary_free(objects[1]);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tcase;
    Suite *suite = source_suite("C's features", &tcase);
    if (!tcase)
        return suite;
    if (test_device_is_cpu())
        tcase_add_loop_test(tcase, a_sub_group_call_sees_the_items_of_its_iteration, 0,
                            LENGTH(loops));
    else
        test_skip("sub-group calls in loops", "only the CPU promises which items they see");
    tcase_add_loop_test(tcase, an_example_gives_its_values, 0, LENGTH(examples));
    tcase_add_test(tcase, a_constructor_is_refused);
    tcase_add_test(tcase, external_inline_definitions_link);
    return suite;
}
