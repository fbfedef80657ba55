#include "daemon/compiler/frontend/clang_builtins.h"

#include <string.h>

#include "proto/base/util.h"

/* ---- Maths ---- */

/* Clang makes no instruction or intrinsic of these, and OpenCL C has them under the same names. */
static const char *const maths_of_one[] = {
    "acos", "acosh", "asin",   "asinh", "atan", "atanh", "cbrt", "cosh", "erf",
    "erfc", "expm1", "lgamma", "log1p", "logb", "sinh",  "tan",  "tanh", "tgamma",
};
static const char *const maths_of_two[] = {"atan2", "fdim", "hypot", "nextafter", "remainder"};

/* Clang makes intrinsics of these, for which LLVM would call the library. */
static const char other_maths[] = "#define __builtin_powi(x, n) pown((double)(x), (int)(n))\n"
                                  "#define __builtin_powif(x, n) pown((float)(x), (int)(n))\n";
static const char *const roundings[] = {"round", "rint"};

struct real_type {
    const char *name;
    const char *suffix; /* of C's functions */
    char mangled;
};

/* A label changes the symbol that clang calls, here to that of OpenCL C's overload. */
static void add_maths(const struct real_type *type, struct buffer *header)
{
    const char *real = type->name;
    for (size_t i = 0; i < LENGTH(maths_of_one); i++) {
        const char *name = maths_of_one[i];
        buffer_printf(header, "%s __builtin_%s%s(%s) __asm__(\"_Z%zu%s%c\");\n", real, name,
                      type->suffix, real, strlen(name), name, type->mangled);
    }
    for (size_t i = 0; i < LENGTH(maths_of_two); i++) {
        const char *name = maths_of_two[i];
        buffer_printf(header, "%s __builtin_%s%s(%s, %s) __asm__(\"_Z%zu%s%c%c\");\n", real, name,
                      type->suffix, real, real, strlen(name), name, type->mangled, type->mangled);
    }
    for (int i = 0; i < 2; i++)
        buffer_printf(header, "%s __builtin_%s%s(%s, int) __asm__(\"_Z5ldexp%ci\");\n", real,
                      i ? "scalbn" : "ldexp", type->suffix, real, type->mangled);
    for (size_t i = 0; i < 2 * LENGTH(roundings); i++)
        buffer_printf(header, "#define __builtin_%s%s%s(x) ((long)__builtin_%s%s(x))\n",
                      i % 2 ? "ll" : "l", roundings[i / 2], type->suffix, roundings[i / 2],
                      type->suffix);
    buffer_printf(header, "int __builtin_ilogb%s(%s) __asm__(\"_Z5ilogb%c\");\n", type->suffix,
                  real, type->mangled);
}

/* ---- Atomics ---- */

/* For spir64, clang makes instructions only of the __sync functions, whose order is the strongest.
 */
static const char *const atomic_updates[] = {"add", "sub", "and", "or", "xor", "nand"};

static const char other_atomics[] =
    "#define __atomic_exchange_n(p, x, order) ((void)(order), __sync_swap(p, x))\n"
    "#define __atomic_store_n(p, x, order) ((void)__atomic_exchange_n(p, x, order))\n"
    "#define __atomic_load_n(p, order) ({ \\\n"
    "    int __order = (order); \\\n"
    "    if (__order == __ATOMIC_SEQ_CST) __sync_synchronize(); \\\n"
    "    __auto_type __loaded = *(volatile __typeof__(*(p)) *)(p); \\\n"
    "    if (__order != __ATOMIC_RELAXED) __sync_synchronize(); \\\n"
    "    __loaded; })\n"
    "#define __atomic_compare_exchange_n(p, expected, x, weak, success, failure) ({ \\\n"
    "    __auto_type __expected = (expected); \\\n"
    "    __auto_type __old = *__expected; \\\n"
    "    __auto_type __seen = __sync_val_compare_and_swap(p, __old, x); \\\n"
    "    (void)(weak), (void)(success), (void)(failure); \\\n"
    "    if (__seen != __old) *__expected = __seen; \\\n"
    "    __seen == __old; })\n";

static void add_atomics(struct buffer *header)
{
    for (size_t i = 0; i < LENGTH(atomic_updates); i++) {
        const char *name = atomic_updates[i];
        buffer_printf(header,
                      "#define __atomic_fetch_%s(p, x, order) "
                      "((void)(order), __sync_fetch_and_%s(p, x))\n"
                      "#define __atomic_%s_fetch(p, x, order) "
                      "((void)(order), __sync_%s_and_fetch(p, x))\n",
                      name, name, name, name);
    }
    buffer_add_text(header, other_atomics);
}

void clang_builtins_add_header(const struct build_device *device, struct buffer *header)
{
    buffer_add_text(header, "#pragma clang system_header\n");
    add_maths(&(struct real_type){"float", "f", 'f'}, header);
    if (!device->lacks_double)
        add_maths(&(struct real_type){"double", "", 'd'}, header);
    buffer_add_text(header, other_maths);
    add_atomics(header);
}
