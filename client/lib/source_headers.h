/* A source and the headers that it may include, read from the disk. */
#pragma once

#include <sys/types.h>

#include "client/lib/source_options.h"
#include "proto/file.h"
#include "proto/limits.h"

struct source_file {
    char *path;        /* as a compiler would spell it */
    char *normal_path; /* with no "." and no ".." that can be taken out */
    struct blob content;
    char *lines; /* the content, prepared for scanning; NULL if it is not to be scanned */
    const struct source_file *includer;
    dev_t device;
    ino_t inode; /* 0 if it is no file on the disk */
};

struct source_files {
    struct source_file *files[1 + LIMIT_HEADERS]; /* the first is the source itself */
    size_t count;
    size_t total_bytes;
};

/* Takes over `content`, which is followed by a NUL. Always follow with source_files_fini. */
bool source_files_init(struct source_files *set, const char *path, struct blob *content,
                       const struct source_options *options, struct failure *failure);
void source_files_fini(struct source_files *set);
