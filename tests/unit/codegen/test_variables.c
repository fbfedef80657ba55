/* Program-scope variables: their places in the state, and their initial values. */
#include "tests/unit/codegen/program.h"

#include <math.h>

#include "proto/base/util.h"

static struct failure failure;
static struct program program;

static void *address_of(const char *name, uint64_t bytes)
{
    const Xpud__ModuleState *state = program.module->state;
    for (size_t i = 0; i < state->n_variables; i++) {
        if (strcmp(state->variables[i]->name, name) == 0) {
            ck_assert_uint_eq(state->variables[i]->bytes, bytes);
            return (uint8_t *)program.state + state->variables[i]->offset;
        }
    }
    ck_abort_msg("no variable %s", name);
    return NULL;
}

START_TEST(kernels_that_are_lowered_apart_share_the_state)
{
    int out = 0;
    program_open_source(&program, "global char other; global int v = 2;"
                                  "kernel void set(global int *out) { v = 9; printf(\"text\"); }"
                                  "kernel void get(global int *out) { *out = v + other; }");
    ck_assert_uint_eq(program.module->state->n_variables, 2);
    ck_assert_int_eq(*(int *)address_of("v", 4), 2);
    program_run(&program, "set", &out);
    *(char *)address_of("other", 1) = 100;
    program_run(&program, "get", &out);
    ck_assert_int_eq(out, 109);
    program_fini(&program);
}
END_TEST

START_TEST(initial_values_have_the_layout_of_their_types)
{
    struct mixed {
        char c;
        double d;
        short s[3];
        float v[4] __attribute__((aligned(16)));
    };
    program_open_source(
        &program,
        "global char first = -1;"
        "global struct { char c; double d; short s[3]; float3 v; } mixed[2] ="
        "    {{0}, {1, 0.1, {2, -3}, (float3)(4, -0.0f, 6)}};"
        "global struct __attribute__((packed)) { char c; int i; } packed = {1, 0x1020304};"
        "global char text[8] __attribute__((aligned(128))) = \"abc\";"
        "global long long wide = (long long)5 << 64 | 7;");
    const struct mixed *mixed = (struct mixed *)address_of("mixed", 2 * sizeof *mixed) + 1;
    ck_assert(mixed->c == 1 && mixed->d == 0.1 && mixed->s[1] == -3 && mixed->s[2] == 0);
    ck_assert(mixed->v[0] == 4 && signbit(mixed->v[1]) && mixed->v[2] == 6);
    ck_assert_mem_eq(address_of("packed", 5), "\1\4\3\2\1", 5);
    const uint64_t *wide = address_of("wide", 16);
    ck_assert(wide[0] == 7 && wide[1] == 5);
    ck_assert_str_eq(address_of("text", 8), "abc");
    ck_assert_uint_eq((uintptr_t)address_of("text", 8) % 128, 0);
    program_fini(&program);
}
END_TEST

START_TEST(initial_values_may_point_to_each_other)
{
    struct node {
        struct node *next;
        int *inside;
        const char *name;
    };
    program_open_source(
        &program, "struct node { global struct node *next; int *inside; constant char *name; };"
                  "extern global struct node b; global struct { char c; int n[4]; } table;"
                  "global struct node a = {&b, &table.n[2], \"first\"};"
                  "global struct node b = {&a, 0, \"second\" + 3};");
    struct node *a = address_of("a", sizeof *a);
    struct node *b = address_of("b", sizeof *b);
    ck_assert(a->next == b && b->next == a && !b->inside);
    ck_assert_ptr_eq(a->inside, (int *)address_of("table", 20) + 3);
    ck_assert_str_eq(a->name, "first");
    ck_assert_str_eq(b->name, "ond");
    program_fini(&program);
}
END_TEST

START_TEST(constants_alone_are_state_only_if_they_are_large)
{
    struct buffer source = {0};
    int size = _i ? 3 << 20 : 65536;
    buffer_printf(&source,
                  "constant uchar T[%d] = {1, 2, [%d] = 7};"
                  "kernel void k(global int *out) { *out = T[*out] + T[*out + 1] + T[*out + %d]; }",
                  size, size - 1, size - 1);
    program_open_source(&program, buffer_span(&source).start);
    int out = 0;
    program_run(&program, "k", &out);
    ck_assert_int_eq(out, 10);
    const Xpud__ModuleState *state = program.module->state;
    ck_assert_int_eq(state != NULL, _i);
    if (state)
        ck_assert(state->n_chunks == 2 && state->chunks[0]->data.len == 2);
    program_fini(&program);
    buffer_fini(&source);
}
END_TEST

static const struct {
    const char *ir;
    const char *message;
} refusals[] = {
    {"@huge = addrspace(1) global [5000000000 x i8] zeroinitializer",
     "the variable 'huge' is larger than the limit"},
    {"@v = addrspace(1) global i8 0, align 4194304", "the alignment of the variable 'v'"},
    {"@l = addrspace(3) global i8 undef\n@p = addrspace(1) global ptr addrspace(3) @l",
     "the initial value of the variable 'p': the variable 'l' cannot be kept in global memory"},
    {"@v = addrspace(1) global i32 ptrtoint (ptr addrspace(1) @v to i32)", "cannot work out"},
};

START_TEST(refuses_what_cannot_be_state)
{
    ck_assert(!program_open(&program, bitcode_from_ir(refusals[_i].ir), &failure));
    assert_contains(failure.message, refusals[_i].message);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("variables");
    if (!program_have_tools("variables"))
        return suite;
    TCase *state = test_case(suite, "state");
    tcase_add_test(state, kernels_that_are_lowered_apart_share_the_state);
    tcase_add_test(state, initial_values_have_the_layout_of_their_types);
    tcase_add_test(state, initial_values_may_point_to_each_other);
    tcase_add_loop_test(state, constants_alone_are_state_only_if_they_are_large, 0, 2);
    tcase_add_loop_test(state, refuses_what_cannot_be_state, 0, LENGTH(refusals));
    return suite;
}
