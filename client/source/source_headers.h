/* A source and the headers that it may include, given in memory or read from the disk. */
#pragma once

#include <sys/types.h>
#include <xpud.h>

#include "client/source/source_options.h"
#include "proto/base/file.h"
#include "proto/limits.h"

/* Where the compiler finds the headers that were given in memory. It has to be the first -I. */
#define SOURCE_MEMORY_FOLDER "<headers>"

struct source_file {
    char *path;        /* as a compiler would spell it */
    char *normal_path; /* with no "." and no ".." that can be taken out */
    struct blob content;
    char *lines; /* the content, prepared for scanning; NULL if it is not to be scanned */
    const struct source_file *includer;
    dev_t device;
    ino_t inode; /* 0 if it is no file on the disk */
    bool given;  /* a header in memory */
};

struct source_files {
    struct source_file *files[1 + LIMIT_HEADERS]; /* the first is the source itself */
    size_t count;
    size_t total_bytes;
};

/* Takes over `content`, which is followed by a NUL. Always follow with source_files_fini. */
bool source_files_init(struct source_files *set, const char *path, struct blob *content,
                       struct failure *failure);
void source_files_fini(struct source_files *set);

/* Of two with one name, the first counts. */
bool source_files_add_headers(struct source_files *set, const xpud_source *headers, size_t count,
                              struct failure *failure);

/* Adds the files that those in the set may include. */
bool source_files_search(struct source_files *set, const struct source_options *options,
                         struct failure *failure);

/* A copy that is followed by a NUL. */
bool source_copy_content(const xpud_source *source, struct blob *content, struct failure *failure);
