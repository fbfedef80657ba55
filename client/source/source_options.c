#include "client/source/source_options.h"

#include <stdlib.h>
#include <string.h>

#include "proto/limits.h"

#define SPACES " \t\r\n\v\f"

static const char *skip_spaces(const char *text)
{
    text += strspn(text, SPACES);
    while (text[0] == '\\' && text[1] == '\n')
        text += 2 + strspn(text + 2, SPACES);
    return text;
}

static bool starts_escape(const char *text, char quote)
{
    if (text[0] != '\\' || text[1] == '\0' || quote == '\'')
        return false;
    return !quote || strchr("\"\\$`\n", text[1]);
}

/* Copies the word at *text to *storage, and moves both past it. */
static bool copy_word(const char **text, char **storage, struct failure *failure)
{
    const char *in = *text;
    char *out = *storage;
    char quote = '\0';
    for (; *in && (quote || !strchr(SPACES, *in)); in++) {
        if (starts_escape(in, quote)) {
            if (*++in != '\n')
                *out++ = *in;
        } else if (*in == quote) {
            quote = '\0';
        } else if (!quote && (*in == '\'' || *in == '"')) {
            quote = *in;
        } else {
            *out++ = *in;
        }
    }
    if (quote)
        return fail(failure, INVALID_ARGUMENT, "the options have a %c that is never closed: %.200s",
                    quote, *text);
    *out++ = '\0';
    *text = in;
    *storage = out;
    return true;
}

bool source_options_init(struct source_options *options, const char *text, struct failure *failure)
{
    *options = (struct source_options){0};
    if (!text)
        text = "";
    size_t length = strlen(text);
    if (length > LIMIT_MODULE_BYTES)
        return fail(failure, LIMIT, "the options are longer than the limit of %u bytes",
                    LIMIT_MODULE_BYTES);

    /* Every word but the last takes at least two bytes. One more slot is for a prepended word. */
    options->words = calloc(length / 2 + 2, sizeof *options->words);
    options->storage = malloc(length + 1);
    if (!options->words || !options->storage)
        return fail_no_memory(failure);

    char *storage = options->storage;
    for (text = skip_spaces(text); *text; text = skip_spaces(text)) {
        options->words[options->count++] = storage;
        if (!copy_word(&text, &storage, failure))
            return false;
    }
    return true;
}

void source_options_fini(struct source_options *options)
{
    free(options->words);
    free(options->storage);
    *options = (struct source_options){0};
}

void source_options_prepend(struct source_options *options, const char *word)
{
    memmove(options->words + 1, options->words, options->count++ * sizeof *options->words);
    options->words[0] = (char *)word;
}

const char *source_options_next(const struct source_options *options, char letter, size_t *cursor)
{
    while (*cursor < options->count) {
        const char *word = options->words[(*cursor)++];
        if (word[0] != '-' || word[1] != letter)
            continue;
        if (word[2])
            return word + 2;
        if (*cursor < options->count)
            return options->words[(*cursor)++];
    }
    return NULL;
}
