#include "daemon/cpu_code/processor.h"

#include <cpuid.h>
#include <stdio.h>
#include <string.h>

#define LEAF_VENDOR 0
#define LEAF_MODEL 1
#define LEAF_FEATURES 7
#define LEAF_SAVED_STATE 13
#define LEAF_EXTENDED_FEATURES 0x80000001
#define LEAF_NAME 0x80000002
#define NAME_LEAF_COUNT 3

struct cpuid_answer {
    unsigned a;
    unsigned b;
    unsigned c;
    unsigned d;
};

/* Gives zeros for a leaf that the processor lacks. */
static struct cpuid_answer ask(unsigned leaf, unsigned sub_leaf)
{
    struct cpuid_answer answer = {0};
    __get_cpuid_count(leaf, sub_leaf, &answer.a, &answer.b, &answer.c, &answer.d);
    return answer;
}

struct processor_text processor_vendor(void)
{
    struct cpuid_answer answer = ask(LEAF_VENDOR, 0);
    const unsigned letters[] = {answer.b, answer.d, answer.c};
    struct processor_text vendor = {""};
    memcpy(vendor.text, letters, sizeof letters);
    return vendor;
}

struct processor_text processor_name(void)
{
    struct cpuid_answer letters[NAME_LEAF_COUNT + 1] = {0};
    for (unsigned i = 0; i < NAME_LEAF_COUNT; i++)
        letters[i] = ask(LEAF_NAME + i, 0);
    const char *start = (const char *)letters + strspn((const char *)letters, " ");
    int length = (int)strlen(start);
    while (length > 0 && start[length - 1] == ' ')
        length--;
    struct processor_text name = {"x86-64 processor"};
    if (length > 0)
        snprintf(name.text, sizeof name.text, "%.*s", length, start);
    return name;
}

/* The last two numbers tell which registers the operating system has turned on. */
struct processor_text processor_identity(void)
{
    struct cpuid_answer model = ask(LEAF_MODEL, 0);
    struct cpuid_answer features = ask(LEAF_FEATURES, 0);
    struct cpuid_answer extended = ask(LEAF_EXTENDED_FEATURES, 0);
    struct processor_text identity;
    snprintf(identity.text, sizeof identity.text, "%.12s %x %x %x %x %x %x %x %x %x %x %d %d",
             processor_vendor().text, model.a, model.c, model.d, features.b, features.c, features.d,
             ask(LEAF_FEATURES, 1).a, ask(LEAF_SAVED_STATE, 1).a, extended.c, extended.d,
             __builtin_cpu_supports("avx") != 0, __builtin_cpu_supports("avx512f") != 0);
    return identity;
}

uint32_t processor_vector_bytes(void)
{
    if (__builtin_cpu_supports("avx512bw"))
        return 64;
    return __builtin_cpu_supports("avx2") ? 32 : 16;
}
