/*
 * OpenCL C's types of numbers in plain C, and a way to run expressions over many of them. A `long
 * double` holds any value of any of these types exactly.
 */
#pragma once

#include "tests/integration/language/source.h"

struct number_type {
    const char *name;
    xpud_type type;
    int bits;
    int precision;    /* of a floating-point type, in bits; 0 for an integer type */
    int min_exponent; /* of its smallest normal number */
    long double lowest;
    long double highest;
};

enum {
    CHAR,
    UCHAR,
    SHORT,
    USHORT,
    INT,
    UINT,
    LONG,
    ULONG,
    HALF,
    FLOAT,
    DOUBLE,
    NUMBER_TYPES
};
extern const struct number_type number_types[NUMBER_TYPES];

enum rounding {
    TO_NEAREST,
    TOWARD_ZERO,
    UPWARD,
    DOWNWARD,
    ROUNDINGS
};
extern const char *const rounding_suffixes[ROUNDINGS];

/* Rounds to a value of a floating-point type, or for an integer type to any whole number. */
long double number_round(const struct number_type *type, long double x, enum rounding rounding);

/* The distance between the values of a floating-point type that are near x. */
long double number_ulp(const struct number_type *type, long double x);

/* Each kernel runs on this many sets of arguments, which every vector width divides. */
#define SAMPLES 1536
#define MOST_EXPRESSIONS 96

/*
 * Expressions in `x`, `y` and `z`, which are vectors of `width` lanes, or scalars if that is 1.
 * They may use the type `T` of those, the conversion `TO_T`, and the variables `T second` and `int#
 * count`.
 */
struct trial {
    const struct number_type *type;
    int width;
    int count;
    char expressions[MOST_EXPRESSIONS][64];
    const struct number_type *result_types[MOST_EXPRESSIONS];
    long double arguments[3][SAMPLES];
    long double results[MOST_EXPRESSIONS][SAMPLES];
    int wrong[MOST_EXPRESSIONS];
};

/* The arguments are the type's special values in all pairs, and then random ones. */
struct trial *trial_new(const struct number_type *type, int width);

/* Each # in the expression becomes the width, as in "convert_int#(x)". */
void trial_add(struct trial *trial, const struct number_type *result, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

void trial_run(struct trial *trial);

/* Prints an expression's first result that is not within `tolerance`. With 0, a zero's sign counts.
 */
void trial_expect(struct trial *trial, int expression, int sample, long double right,
                  long double tolerance);

/* Frees the trial, and fails the test if any result was wrong. */
void trial_finish(struct trial *trial);
