/* Compiler options, cut into words as a shell would cut them but with nothing expanded. */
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

/* There is room for one such word, which is not copied. */
void source_options_prepend(struct source_options *options, const char *word);

/*
 * The value of the next "-Xvalue" or "-X value" whose X is `letter`, or NULL. `*cursor` starts at
 * 0.
 */
const char *source_options_next(const struct source_options *options, char letter, size_t *cursor);
