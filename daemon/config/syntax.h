/* Splits a configuration file into headings and settings. It knows no section or key by name. */
#pragma once

#include "proto/base/failure.h"

#define CONFIG_MAX_FILE_BYTES (1U << 20)
#define CONFIG_MAX_LINE_BYTES (64U << 10)

struct syntax {
    /* Called for "[word]" and "[word name]". `name` is NULL in the first form. */
    bool (*heading)(struct syntax *syntax, const char *word, const char *name,
                    struct failure *failure);
    /* Called for "key = value". `value` still has its quotes and comment: see syntax_strip. */
    bool (*setting)(struct syntax *syntax, const char *key, char *value, struct failure *failure);
    unsigned line; /* the number of the line being read, from 1 */
};

/*
 * Reads a file, and calls back for each heading and setting. Stops at the first failure, whose
 * message is "PATH:LINE: cause" if a line is at fault.
 */
bool syntax_read(struct syntax *syntax, const char *path, struct failure *failure);

/* Takes the comment, the quotation marks and the outer blanks off a value, in place. */
bool syntax_strip(char **value, bool is_list, struct failure *failure);
