#include "client/level_zero/module/build_flags.h"

#include <string.h>

#include "proto/base/util.h"

/* The starts of the flags that only advise or relax the optimiser, after "-ze" or "-cl". */
static const char *const hints[] = {
    "-opt-",
    "-intel-",
    "-exp-register-file-size",
    "-take-global-address",
    "-fast-relaxed-math",
    "-finite-math-only",
    "-mad-enable",
    "-no-signed-zeros",
    "-unsafe-math-optimizations",
    "-denorms-are-zero",
    "-std=",
};

static bool is_harmless(struct span flag, const xpud_device_info *device)
{
    if (span_equals(flag, "-g") || span_equals(flag, "-library-compilation"))
        return true;
    if (!span_skip(&flag, "-ze") && !span_skip(&flag, "-cl"))
        return false;
    /* xpud's own code always rounds these correctly, but Intel's driver never sees the flag. */
    if (span_equals(flag, "-fp32-correctly-rounded-divide-sqrt"))
        return !device->is_gpu || strcmp(device->backend, "level_zero") != 0;
    for (size_t i = 0; i < LENGTH(hints); i++) {
        if (span_starts(flag, hints[i]))
            return true;
    }
    return false;
}

static bool is_separator(char c)
{
    return char_is_space(c) || c == ',';
}

static bool is_in_flag(char c)
{
    return !is_separator(c);
}

void build_flags_check(const char *flags, const xpud_device_info *device, struct buffer *log)
{
    struct span rest = span_of_text(flags ? flags : "");
    while (rest.size) {
        struct span word = span_take_while(&rest, is_in_flag);
        span_take_while(&rest, is_separator);
        /* A word without a dash is the value of the flag before it. */
        if (span_starts(word, "-") && !is_harmless(word, device))
            buffer_printf(log, "warning: the flag %.*s is not supported, and has no effect\n",
                          SPAN_ARGS(word));
    }
}
