/* A source and the headers that it may include, given in memory or read from the disk. */
#pragma once

#include <sys/types.h>
#include <xpud.h>

#include "client/source/source_options.h"
#include "proto/base/file.h"
#include "proto/limits.h"

/* The virtual folder of the headers that were given in memory. It must be the first -I folder. */
#define SOURCE_MEMORY_FOLDER "<headers>"

struct source_file {
    char *path;        /* as a compiler would spell it */
    char *normal_path; /* with no "." and no ".." that can be taken out */
    struct blob content;
    char *lines; /* the content, prepared for scanning; NULL if it is not to be scanned */
    const struct source_file *includer;
    dev_t device;
    ino_t inode;    /* 0 unless the content was read from the disk */
    bool in_memory; /* the caller supplied this header, so it was not read from the disk */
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

/* Adds headers that are given in memory. If two have the same name, the first is used. */
bool source_files_add_headers(struct source_files *set, const xpud_source *headers, size_t count,
                              struct failure *failure);

/* Reads from the disk, and adds, every header that a file of the set may include. */
bool source_files_search(struct source_files *set, const struct source_options *options,
                         struct failure *failure);

/* Copies a source's content, and puts a NUL after the last byte. */
bool source_copy_content(const xpud_source *source, struct blob *content, struct failure *failure);
