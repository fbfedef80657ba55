/*
 * Packs a module for the compiler: its content, its options as words, and the headers that it
 * includes. Those are read here, with the client's rights, because the daemon never opens a path
 * that a client names.
 */
#pragma once

#include <xpud.h>

#include "proto/base/failure.h"

/* Each function returns a sealed memfd that holds a ModuleSource, or -1. `options` may be NULL. */
int source_pack_file(const char *path, const char *options, struct failure *failure);
int source_pack_memory(const char *name, const void *data, size_t size, const char *options,
                       struct failure *failure);
int source_pack_with_headers(const xpud_source *source, const xpud_source *headers,
                             size_t header_count, const char *options, struct failure *failure);
int source_pack_specialized(const xpud_source *source, const char *options,
                            const xpud_spec_constant *constants, size_t constant_count,
                            struct failure *failure);
int source_pack_objects(const xpud_source *objects, size_t count, struct failure *failure);
int source_pack_builtin(struct failure *failure);
