/* Whole files and sealed memfds. Every descriptor made here is close-on-exec, and above 2. */
#pragma once

#include <stdint.h>

#include "proto/base/failure.h"
#include "proto/base/message.h"

/* Bytes from malloc. Those read from a file are followed by a NUL that `size` does not count. */
struct blob {
    uint8_t *data;
    size_t size;
};

void blob_fini(struct blob *blob);

/* Reads a regular file from its start, or a pipe to its end. More than `limit` bytes is LIMIT. */
bool file_read_fd(int fd, size_t limit, struct blob *out, struct failure *failure);

/* Reads the file at `path` as file_read_fd does. A failure names the path. */
bool file_read(const char *path, size_t limit, struct blob *out, struct failure *failure);

bool file_write_fd(int fd, const void *data, size_t size, struct failure *failure);

/* Makes a folder and its missing parents, for the owner alone. */
bool file_make_folders(const char *path, struct failure *failure);

/* Removes as much of a folder as it can. It follows no link and enters no other file system. */
void file_remove_tree(const char *path);

/* These two write and read a protobuf message as the whole content of a file. */
bool file_write_message(int fd, const ProtobufCMessage *message, struct failure *failure);
void *file_read_message(int fd, const ProtobufCMessageDescriptor *type, size_t limit,
                        struct failure *failure);

/* Creates an empty memfd that is not sealed yet. Returns its descriptor, or -1. */
int memfd_new(const char *name, struct failure *failure);

/*
 * Creates a zeroed memfd, or returns -1. Its size is sealed, so no peer can make another's mapping
 * fault.
 */
int memfd_new_sized(const char *name, uint64_t size, struct failure *failure);

/* Creates a memfd that holds the message and is sealed against every change, or returns -1. */
int memfd_from_message(const char *name, const ProtobufCMessage *message, struct failure *failure);

bool memfd_seal_content(int fd, struct failure *failure);

/* Checks that a peer's descriptor is a memfd that cannot change, of at most `limit` bytes. */
bool memfd_check_content(int fd, size_t limit, struct failure *failure);

/* Maps a peer's memfd, after checking that it holds `size` bytes and cannot shrink. */
void *memfd_map(int fd, size_t size, int protection, struct failure *failure);

/*
 * Maps a slab's memfd with the checks of memfd_map: writable, at `address`, and not inherited by a
 * fork. The code is EXISTS if something else is there. With `fd` -1 it only reserves the addresses.
 */
bool memfd_map_at(int fd, void *address, size_t size, struct failure *failure);
