#include "tests/integration/language/random_kernel.h"

/* In these, @a, @b and @c stand for the operands, and @n for the number. */
static const char *const templates[] = {
    [CONSTANT] = "@nu",
    [VARIABLE] = "v@n",
    [LOOP_COUNTER] = "i@n",
    [GROUP_ID] = "(uint)get_group_id(0)",
    [SUB_GROUP_ID] = "get_sub_group_id()",
    [LOCAL_ID] = "id",
    [ELEMENT] = "array[@a % ARRAY_LENGTH]",
    [FIELD] = "(uint)records[@a % RECORDS].field@n",
    [PLUS] = "(@a + @b)",
    [MINUS] = "(@a - @b)",
    [TIMES] = "(@a * @b)",
    [EXCLUSIVE_OR] = "(@a ^ @b)",
    [ROTATED] = "rotate(@a, @b)",
    [SMALLER] = "min(@a, @b)",
    [ASSIGN] = "v@n = v@n * 3 + @a;\n",
    [SET_ELEMENT] = "array[@a % ARRAY_LENGTH] = @b;\n",
    [SET_FIELD] = "records[@a % RECORDS].field@n = @b;\n",
    [MIX_RECORDS] = "mix_into(&records[@a % RECORDS], records[@b % RECORDS]);\n",
    [COUNT] = "count@n(&out->counters[@n], @a);\n",
    [IF] = "if (@a & 4) {\n@b} else {\n@c}\n",
    [LOOP] =
        "for (uint i@n = 0, end = @a % 4; i@n < end; i@n++) {\n@bif ((@c & 6) == 6) break;\n}\n",
    [RETURN_IF] = "if ((@a & 6) == 6) {\nFINISH;\nreturn;\n}\n",
    [SHUFFLE] = "v@n += sub_group_shuffle(@a, @b % get_sub_group_size());\n",
    [SUB_GROUP_SUM] = "v@n += sub_group_reduce_add(@a);\n",
    [SUB_GROUP_SCAN] = "v@n += sub_group_scan_inclusive_add(@a);\n",
    [SUB_GROUP_VOTE] = "v@n += sub_group_any(@a % 16 == 0) != 0;\n",
    [SUB_GROUP_EXCHANGE] =
        ("of_lanes[id] = @a;\n"
         "sub_group_barrier(CLK_LOCAL_MEM_FENCE);\n"
         "v@n += of_lanes[id - get_sub_group_local_id() + @b % get_sub_group_size()];\n"
         "sub_group_barrier(CLK_LOCAL_MEM_FENCE);\n"),
    [GROUP_EXCHANGE] = "v@n += exchange(of_items, @a, @b % items);\n",
    [GROUP_ATOMIC_SUM] = ("if (id == 0) sum = 0;\n"
                          "barrier(CLK_LOCAL_MEM_FENCE);\n"
                          "atomic_add(&sum, @a);\n"
                          "barrier(CLK_LOCAL_MEM_FENCE);\n"
                          "v@n += sum;\n"
                          "barrier(CLK_LOCAL_MEM_FENCE);\n"),
    [GROUP_SCAN] = "v@n += work_group_scan_inclusive_add(@a);\n",
};

static void print(FILE *text, const struct node *node)
{
    for (; node; node = node->next) {
        for (const char *at = templates[node->kind]; *at; at++) {
            if (*at != '@')
                fputc(*at, text);
            else if (*++at == 'n')
                fprintf(text, "%u", node->number);
            else
                print(text, *at == 'a' ? node->a : *at == 'b' ? node->b : node->c);
        }
    }
}

void random_print_preamble(FILE *text)
{
    fprintf(
        text,
        "enum { GROUPS = %d, MOST_ITEMS = %d, ARRAY_LENGTH = %d, RECORDS = %d, COUNTERS = %d };\n",
        GROUPS, MOST_ITEMS, ARRAY_LENGTH, RECORDS, COUNTERS);
    fputs("struct outcome { uint counters[COUNTERS], hashes[GROUPS * MOST_ITEMS]; };\n"
          "struct record { uchar field0; ulong field1; ushort field2; };\n"
          "#define count0 atomic_add\n"
          "#define count1 atomic_xor\n"
          "#define count2 atomic_max\n"
          "#define count3 atomic_sub\n"
          "void mix_into(struct record *to, struct record from)\n"
          "{\n"
          "    from.field0 += to->field2;\n"
          "    from.field1 ^= to->field0;\n"
          "    *to = from;\n"
          "}\n"
          "uint exchange(local uint *slots, uint x, uint from)\n"
          "{\n"
          "    slots[get_local_linear_id()] = x;\n"
          "    barrier(CLK_LOCAL_MEM_FENCE);\n"
          "    x = slots[from];\n"
          "    barrier(CLK_LOCAL_MEM_FENCE);\n"
          "    return x;\n"
          "}\n"
          "uint hash(uint8 v, const uint *array, const struct record *records)\n"
          "{\n"
          "    uint h = 0;\n"
          "    for (int i = 0; i < 8; i++) h = h * 31 + v[i];\n"
          "    for (int i = 0; i < ARRAY_LENGTH; i++) h = h * 31 + array[i];\n"
          "    for (int i = 0; i < RECORDS; i++)\n"
          "        h = ((h * 31 + records[i].field0) * 31 + records[i].field1) * 31 +\n"
          "            records[i].field2;\n"
          "    return h;\n"
          "}\n"
          "#define FINISH out->hashes[group * items + id] = \\\n"
          "    hash((uint8)(v0, v1, v2, v3, v4, v5, v6, v7), array, records)\n",
          text);
}

void random_print_kernel(FILE *text, const struct random_kernel *kernel)
{
    fprintf(text,
            "__attribute__((intel_reqd_sub_group_size(%u)))\n"
            "kernel void seed_%u(global struct outcome *out)\n"
            "{\n"
            "local uint of_items[MOST_ITEMS], of_lanes[MOST_ITEMS], sum;\n"
            "uint id = get_local_linear_id(), group = get_group_id(0), items = %u;\n"
            "uint array[ARRAY_LENGTH] = {id, 1, 2};\n"
            "struct record records[RECORDS] = {{1, id, 3}};\n",
            kernel->sub_group_size, kernel->seed, kernel->items);
    for (int i = 0; i < VARIABLES; i++) {
        const char *varying = i < 2 ? "0" : i < 4 ? "get_sub_group_id()" : "id";
        fprintf(text, "uint v%d = (group * 5 + %s + %d) * 0x9e3779b1u >> 7;\n", i, varying, i);
    }
    print(text, kernel->body);
    fputs("FINISH;\n}\n", text);
}
