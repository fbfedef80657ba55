#include "daemon/compiler/frontend/options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/util.h"

/* The options that clang takes as they are. */
static const char *const clang_flags[] = {
    "-w",
    "-Werror",
    "-cl-single-precision-constant",
    "-cl-fp32-correctly-rounded-divide-sqrt",
    "-cl-mad-enable",
    "-cl-no-signed-zeros",
    "-cl-unsafe-math-optimizations",
    "-cl-finite-math-only",
    "-cl-fast-relaxed-math",
    "-cl-uniform-work-group-size",
};

static const char *const ignored_flags[] = {
    "-g", "-cl-kernel-arg-info", "-cl-no-subgroup-ifp", "-cl-opt-disable", "-cl-strict-aliasing",
};

/* The first is the default. */
static const struct {
    const char *word;
    const char *version;
} standards[] = {
    {"-cl-std=CL1.2", "-D__OPENCL_VERSION__=120"},
    {"-cl-std=CL1.1", "-D__OPENCL_VERSION__=120"},
    {"-cl-std=CL2.0", "-D__OPENCL_VERSION__=200"},
    {"-cl-std=CL3.0", "-D__OPENCL_VERSION__=300"},
};

static bool add(struct build_options *options, const char *word, const char *value,
                struct failure *failure)
{
    char *joined;
    if (asprintf(&joined, "%s%s", word, value) < 0)
        return fail_no_memory(failure);
    options->words[options->count++] = joined;
    return true;
}

static bool takes_value(const char *word)
{
    return word[0] == '-' && word[1] && strchr("DUI", word[1]);
}

static bool add_with_value(struct build_options *options, char letter, const char *value,
                           struct failure *failure)
{
    const char option[] = {'-', letter, '\0'};
    if (!value[0])
        return fail(failure, INVALID_ARGUMENT, "the option %s needs a %s", option,
                    letter == 'I' ? "folder" : "macro name");
    if (strpbrk(value, "\r\n"))
        return fail(failure, INVALID_ARGUMENT, "the option %s%.*s has a line break in it", option,
                    (int)MIN(strcspn(value, "\r\n"), 200), value);
    /* To clang, "-I-" and "-I=..." are not folders. */
    bool ambiguous = letter == 'I' && strchr("-=", value[0]);
    return add(options, ambiguous ? "-I./" : option, value, failure);
}

static bool add_flag(struct build_options *options, const char *word, struct failure *failure)
{
    /* This becomes an attribute of each function, which the code generator reads. */
    if (strcmp(word, "-cl-denorms-are-zero") == 0)
        return add(options, "-fdenormal-fp-math-f32=", "preserve-sign", failure);
    for (size_t i = 0; i < LENGTH(clang_flags); i++) {
        if (strcmp(word, clang_flags[i]) == 0)
            return add(options, word, "", failure);
    }
    for (size_t i = 0; i < LENGTH(ignored_flags); i++) {
        if (strcmp(word, ignored_flags[i]) == 0)
            return true;
    }
    for (size_t i = 0; i < LENGTH(standards); i++) {
        if (strcmp(word, standards[i].word) == 0) {
            options->standard = standards[i].word;
            options->version = standards[i].version;
            return true;
        }
    }
    return fail(failure, INVALID_ARGUMENT,
                "the option '%.200s' is not allowed; there are -D, -U, -I, -g, -w, -Werror, "
                "-cl-std=CL1.1, CL1.2, CL2.0 or CL3.0, and OpenCL's other -cl- options",
                word);
}

static bool check_size(char *const *words, size_t count, struct failure *failure)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += strlen(words[i]);
    return (count <= OPTIONS_LIMIT && bytes <= OPTIONS_LIMIT_BYTES) ||
           fail(failure, LIMIT, "the limit is %d options, of %u bytes together", OPTIONS_LIMIT,
                OPTIONS_LIMIT_BYTES);
}

bool options_parse(char *const *words, size_t count, struct build_options *options,
                   struct failure *failure)
{
    *options =
        (struct build_options){.standard = standards[0].word, .version = standards[0].version};
    bool ok = check_size(words, count, failure);
    for (size_t i = 0; i < count && ok; i++) {
        const char *word = words[i];
        if (!takes_value(word))
            ok = add_flag(options, word, failure);
        else if (word[2] || i + 1 == count)
            ok = add_with_value(options, word[1], word + 2, failure);
        else
            ok = add_with_value(options, word[1], words[++i], failure);
    }
    return ok;
}

void options_fini(struct build_options *options)
{
    while (options->count)
        free(options->words[--options->count]);
}
