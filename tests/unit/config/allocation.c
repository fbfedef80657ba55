#include "tests/unit/config/allocation.h"

#include <stdbool.h>
#include <stddef.h>

unsigned allocations_until_failure;

void *real_malloc(size_t size) __asm__("__real_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__real_calloc");
void *real_realloc(void *old, size_t size) __asm__("__real_realloc");
void *real_reallocarray(void *old, size_t count, size_t size) __asm__("__real_reallocarray");
char *real_strdup(const char *text) __asm__("__real_strdup");

void *wrap_malloc(size_t size) __asm__("__wrap_malloc");
void *wrap_calloc(size_t count, size_t size) __asm__("__wrap_calloc");
void *wrap_realloc(void *old, size_t size) __asm__("__wrap_realloc");
void *wrap_reallocarray(void *old, size_t count, size_t size) __asm__("__wrap_reallocarray");
char *wrap_strdup(const char *text) __asm__("__wrap_strdup");

static bool fails(void)
{
    return allocations_until_failure > 0 && --allocations_until_failure == 0;
}

void *wrap_malloc(size_t size)
{
    return fails() ? NULL : real_malloc(size);
}

void *wrap_calloc(size_t count, size_t size)
{
    return fails() ? NULL : real_calloc(count, size);
}

void *wrap_realloc(void *old, size_t size)
{
    return fails() ? NULL : real_realloc(old, size);
}

void *wrap_reallocarray(void *old, size_t count, size_t size)
{
    return fails() ? NULL : real_reallocarray(old, count, size);
}

char *wrap_strdup(const char *text)
{
    return fails() ? NULL : real_strdup(text);
}
