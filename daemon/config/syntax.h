/* The text of a configuration file, as headings and settings. It knows no section and no key. */
#pragma once

#include "proto/base/failure.h"

#define CONFIG_MAX_FILE_BYTES (1U << 20)
#define CONFIG_MAX_LINE_BYTES (64U << 10)

struct syntax {
    /* `name` is what follows the first word in the brackets, or NULL. */
    bool (*heading)(struct syntax *syntax, const char *word, const char *name,
                    struct failure *failure);
    /* `value` is as typed, for syntax_strip, and may be changed. */
    bool (*setting)(struct syntax *syntax, const char *key, char *value, struct failure *failure);
    unsigned line; /* that is being read, from 1 */
};

/* Stops at the first failure, which reads "PATH:LINE: cause" if a line is to blame. */
bool syntax_read(struct syntax *syntax, const char *path, struct failure *failure);

/* Takes the comment, the quotation marks and the outer blanks off a value, in place. */
bool syntax_strip(char **value, bool is_list, struct failure *failure);
