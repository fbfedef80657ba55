#include "client/opencl/program/build_options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/opencl/platform/device.h"
#include "proto/base/util.h"

#define SPACES " \t\r\n\v\f"

/* The macros must agree with what the device's queries say. */
#define PLATFORM_MACROS "-U__OPENCL_VERSION__ -D__OPENCL_VERSION__=300"
#define NO_HALVES_MACROS " -Ucl_khr_fp16"
#define NO_DOUBLES_MACROS " -Ucl_khr_fp64 -U__opencl_c_fp64"

/* Linker options that only permit optimisations, so they are accepted and ignored. */
static const char *const link_hints[] = {
    "-cl-denorms-are-zero",          "-cl-no-signed-zeros",  "-cl-no-signed-zeroes",
    "-cl-unsafe-math-optimizations", "-cl-finite-math-only", "-cl-fast-relaxed-math",
    "-cl-no-subgroup-ifp",
};

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Copies the word at *text to `word`, and moves past it. False if a quote is never closed. */
static bool take_word(const char **text, char *word)
{
    const char *start = *text;
    const char *in = start;
    char quote = '\0';
    for (; *in && (quote || !strchr(SPACES, *in)); in++) {
        bool starts_value = in == start || (in == start + 2 && starts_with(start, "-I"));
        if (*in == '\\' && quote != '\'' && (in[1] == '"' || (in[1] == ' ' && !quote)))
            *word++ = *++in;
        else if (*in == quote)
            quote = '\0';
        else if (!quote && (*in == '"' || (*in == '\'' && starts_value)))
            quote = *in;
        else
            *word++ = *in;
    }
    *word = '\0';
    *text = in;
    return !quote;
}

/* Our devices report their real vendor, so programs pass that vendor's options, which we drop. */
static bool is_ignored(const char *word)
{
    return strcmp(word, "-g") == 0 || starts_with(word, "-cl-nv-") ||
           starts_with(word, "-cl-intel-");
}

/* OpenCL C 1.0 is compiled as 1.1, which is the oldest that xpud takes and only adds to 1.0. */
static const char *nearest_option(const char *word)
{
    return strcmp(word, "-cl-std=CL1.0") == 0 ? "-cl-std=CL1.1" : word;
}

static bool awaits_value(const char *word)
{
    return strcmp(word, "-D") == 0 || strcmp(word, "-U") == 0 || strcmp(word, "-I") == 0;
}

/* Writes the word quoted as for a shell, which is how libxpud reads options. */
static void write_quoted(FILE *out, const char *word)
{
    fputs(" '", out);
    for (; *word; word++) {
        if (*word == '\'')
            fputs("'\\''", out);
        else
            fputc(*word, out);
    }
    fputc('\'', out);
}

static bool write_words(FILE *out, const char *text, char *word)
{
    bool is_value = false;
    while (*(text += strspn(text, SPACES))) {
        if (!take_word(&text, word))
            return false;
        if (is_value)
            write_quoted(out, word);
        else if (!is_ignored(word))
            write_quoted(out, nearest_option(word));
        is_value = !is_value && awaits_value(word);
    }
    return !is_value;
}

cl_int build_options_translate(const char *options, cl_device_id device, char **translated)
{
    const char *text = options ? options : "";
    size_t size;
    *translated = NULL;
    char *word = malloc(strlen(text) + 1);
    FILE *out = word ? open_memstream(translated, &size) : NULL;
    if (!out) {
        free(word);
        return CL_OUT_OF_HOST_MEMORY;
    }
    fputs(device_has_doubles(device) ? PLATFORM_MACROS : PLATFORM_MACROS NO_DOUBLES_MACROS, out);
    fputs(device_has_halves(device) ? "" : NO_HALVES_MACROS, out);
    cl_int error = write_words(out, text, word) ? CL_SUCCESS : CL_INVALID_BUILD_OPTIONS;
    fputs(" -I.", out);
    bool is_whole = !ferror(out);
    if (fclose(out) != 0 || !is_whole || !*translated)
        error = CL_OUT_OF_HOST_MEMORY;
    free(word);
    if (error != CL_SUCCESS) {
        free(*translated);
        *translated = NULL;
    }
    return error;
}

static bool word_is(const char *text, size_t length, const char *word)
{
    return length == strlen(word) && starts_with(text, word);
}

static bool is_link_hint(const char *text, size_t length)
{
    for (size_t i = 0; i < LENGTH(link_hints); i++) {
        if (word_is(text, length, link_hints[i]))
            return true;
    }
    return false;
}

cl_int build_options_read_for_link(const char *options, bool *create_library)
{
    const char *text = options ? options : "";
    bool needs_library = false;
    *create_library = false;
    while (*(text += strspn(text, SPACES))) {
        size_t length = strcspn(text, SPACES);
        if (word_is(text, length, "-create-library"))
            *create_library = true;
        else if (word_is(text, length, "-enable-link-options"))
            needs_library = true;
        else if (!is_link_hint(text, length))
            return CL_INVALID_LINKER_OPTIONS;
        text += length;
    }
    return needs_library && !*create_library ? CL_INVALID_LINKER_OPTIONS : CL_SUCCESS;
}
