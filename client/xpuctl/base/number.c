#include "client/xpuctl/base/number.h"

#include <fenv.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/text.h"
#include "proto/base/util.h"
#include "proto/job/type.h"

_Static_assert(LDBL_MANT_DIG >= 64, "a long double holds every 64-bit integer");

#define HALF_FRACTION_BITS 10
#define HALF_MIN_EXPONENT (-14)
#define HALF_SIGN 0x8000
#define HALF_INFINITY 0x7c00
#define HALF_NAN 0x7e00

struct number {
    const char *text; /* not terminated */
    int length;
    long double below; /* the nearest values on each side; equal if the number is exact */
    long double above;
};

static long double read_rounded(const char *text, int direction, char **end)
{
    int previous = fegetround();
    fesetround(direction);
    long double value = strtold(text, end);
    fesetround(previous);
    return value;
}

/* Reads one element of a list. */
static bool read_number(const char *text, struct number *number)
{
    char *end;
    number->text = text;
    number->length = (int)strcspn(text, ",");
    number->below = read_rounded(text, FE_DOWNWARD, &end);
    number->above = read_rounded(text, FE_UPWARD, &end);
    return end > text && end == text + number->length;
}

bool number_is_list(const char *text)
{
    for (struct number number; read_number(text, &number); text += number.length + 1) {
        if (text[number.length] == '\0')
            return true;
    }
    return false;
}

size_t number_list_length(const char *text)
{
    size_t count = 1;
    for (; *text; text++)
        count += *text == ',';
    return count;
}

static bool store_integer(const struct number *number, const struct type_info *type,
                          bool either_sign, void *out, struct failure *failure)
{
    char kind = type->numpy_code[0];
    long double values = ldexpl(1, kind == 'b' ? 1 : 8 * (int)type->size);
    long double lowest = kind == 'i' || either_sign ? -values / 2 : 0;
    long double highest = (kind == 'i' && !either_sign ? values / 2 : values) - 1;
    long double value = number->below;
    if (value < lowest || number->above > highest)
        return fail(failure, INVALID_ARGUMENT, "%.*s is out of the range %.0Lf to %.0Lf",
                    number->length, number->text, lowest, highest);
    if (value != number->above || value != truncl(value))
        return fail(failure, INVALID_ARGUMENT, "%.*s is not a whole number", number->length,
                    number->text);
    uint64_t bits = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
    memcpy(out, &bits, type->size);
    return true;
}

/*
 * Returns the bits of a half-precision float, without the sign. A fraction that rounds up to the
 * next power of two carries into the exponent.
 */
static uint16_t half_bits(long double magnitude)
{
    if (isnan(magnitude))
        return HALF_NAN;
    if (magnitude >= 65536)
        return HALF_INFINITY;
    int exponent = magnitude > 0 ? MAX(ilogbl(magnitude), HALF_MIN_EXPONENT) : HALF_MIN_EXPONENT;
    int steps = (int)rintl(ldexpl(magnitude, HALF_FRACTION_BITS - exponent));
    return (uint16_t)(((exponent - HALF_MIN_EXPONENT) << HALF_FRACTION_BITS) + steps);
}

/* Stores the nearest float of `size` bytes. Returns FP_INFINITE or FP_ZERO if it stored that. */
static int store_rounded(const char *text, uint32_t size, void *out)
{
    if (size == sizeof(double)) {
        double value = strtod(text, NULL);
        memcpy(out, &value, size);
        return fpclassify(value);
    }
    if (size == sizeof(float)) {
        float value = strtof(text, NULL);
        memcpy(out, &value, size);
        return fpclassify(value);
    }
    long double value = strtold(text, NULL);
    uint16_t magnitude = half_bits(fabsl(value));
    uint16_t bits = magnitude | (signbit(value) ? HALF_SIGN : 0);
    memcpy(out, &bits, size);
    return magnitude == HALF_INFINITY ? FP_INFINITE : magnitude == 0 ? FP_ZERO : FP_NORMAL;
}

static bool store_real(const struct number *number, const struct type_info *type, void *out,
                       struct failure *failure)
{
    int stored = store_rounded(number->text, type->size, out);
    if (stored == FP_INFINITE && !(isinf(number->below) && isinf(number->above)))
        return fail(failure, INVALID_ARGUMENT,
                    "%.*s is too large for a %s: it would become infinity", number->length,
                    number->text, type->opencl_name);
    if (stored == FP_ZERO && (number->below != 0 || number->above != 0))
        return fail(failure, INVALID_ARGUMENT, "%.*s is too small for a %s: it would become zero",
                    number->length, number->text, type->opencl_name);
    return true;
}

bool number_parse_list(const char *text, Xpud__Type type, bool either_sign, size_t count,
                       void *values, struct failure *failure)
{
    size_t given = number_list_length(text);
    if (given != count && count == 1)
        return fail(failure, INVALID_ARGUMENT,
                    "it takes one number, with no comma in it, but got %s", text);
    if (given != count)
        return fail(failure, INVALID_ARGUMENT,
                    "it takes %zu numbers with commas between, but got %s", count, text);

    const struct type_info *info = type_info(type);
    for (size_t i = 0; i < count; i++) {
        struct number number;
        if (!read_number(text, &number))
            return fail(failure, INVALID_ARGUMENT, "'%.*s' is not a number", number.length, text);
        uint8_t *out = (uint8_t *)values + i * info->size;
        bool ok = info->numpy_code[0] == 'f'
                      ? store_real(&number, info, out, failure)
                      : store_integer(&number, info, either_sign, out, failure);
        if (!ok)
            return false;
        text += number.length + 1;
    }
    return true;
}

bool number_parse_timeout(const char *text, uint64_t *ns, struct failure *failure)
{
    return (text_parse_duration(text, ns) && *ns > 0) ||
           fail(failure, INVALID_ARGUMENT,
                "--timeout takes a time above 0, such as 500ms, 2s or 5min, not '%s'", text);
}
