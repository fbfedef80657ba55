/* Compiler options, split into words as a shell would split them, but with nothing expanded. */
#pragma once

#include "proto/base/failure.h"

struct source_options {
    char **words;
    size_t count;
    char *storage;
};

/* `text` may be NULL. Always follow with source_options_fini. */
bool source_options_init(struct source_options *options, const char *text, struct failure *failure);
void source_options_fini(struct source_options *options);

/* Puts `word` first, without copying it. Call this at most once: there is room for one word. */
void source_options_prepend(struct source_options *options, const char *word);

/*
 * Returns the value of the next "-Xvalue" or "-X value" whose X is `letter`, or NULL if there is no
 * more. Set `*cursor` to 0 before the first call.
 */
const char *source_options_next(const struct source_options *options, char letter, size_t *cursor);
