#include "proto/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "proto/base/standard_fds.h"
#include "proto/base/util.h"

#define SIZE_SEALS (F_SEAL_SHRINK | F_SEAL_GROW)
#define CONTENT_SEALS (SIZE_SEALS | F_SEAL_WRITE)

void blob_fini(struct blob *blob)
{
    free(blob->data);
    *blob = (struct blob){0};
}

static bool fail_too_large(size_t limit, struct failure *failure)
{
    return fail(failure, LIMIT, "it is larger than the limit of %zu bytes", limit);
}

static bool read_to_end(int fd, bool seekable, size_t capacity, size_t limit, struct blob *blob,
                        struct failure *failure)
{
    for (;; capacity *= 2) {
        uint8_t *data = realloc(blob->data, capacity);
        if (!data)
            return fail_no_memory(failure);
        blob->data = data;
        while (blob->size < capacity) {
            size_t room = capacity - blob->size;
            ssize_t got = seekable ? pread(fd, data + blob->size, room, (off_t)blob->size)
                                   : read(fd, data + blob->size, room);
            if (got == 0) {
                data[blob->size] = '\0';
                return true;
            }
            if (got < 0 && errno != EINTR)
                return fail_errno(failure, "cannot read it");
            blob->size += (size_t)MAX(got, 0);
            if (blob->size > limit)
                return fail_too_large(limit, failure);
        }
    }
}

bool file_read_fd(int fd, size_t limit, struct blob *out, struct failure *failure)
{
    *out = (struct blob){0};
    struct stat info;
    if (fstat(fd, &info) < 0)
        return fail_errno(failure, "cannot read it");
    bool regular = S_ISREG(info.st_mode);
    if (regular && (uint64_t)info.st_size > limit)
        return fail_too_large(limit, failure);
    if (read_to_end(fd, regular, regular ? (size_t)info.st_size + 1 : 4096, limit, out, failure))
        return true;
    blob_fini(out);
    return false;
}

bool file_read(const char *path, size_t limit, struct blob *out, struct failure *failure)
{
    *out = (struct blob){0};
    int fd = fd_move_above_standard(open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY));
    if (fd < 0) {
        failure_set_errno(failure, "cannot open %s", path);
        if (errno == ENOENT)
            failure->code = XPUD__CODE__NOT_FOUND;
        return false;
    }
    bool ok = file_read_fd(fd, limit, out, failure);
    close(fd);
    if (!ok)
        failure_prefix(failure, "%s", path);
    return ok;
}

bool file_write_fd(int fd, const void *data, size_t size, struct failure *failure)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)data + done, size - done);
        if (written < 0 && errno != EINTR)
            return fail_errno(failure, "cannot write");
        done += (size_t)MAX(written, 0);
    }
    return true;
}

bool file_make_folders(const char *path, struct failure *failure)
{
    char partial[PATH_MAX];
    if (snprintf(partial, sizeof partial, "%s/", path) >= (int)sizeof partial)
        return fail(failure, LIMIT, "the path %.100s... is too long", path);
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(partial, 0700) < 0 && errno != EEXIST)
            return fail_errno(failure, "cannot create the folder %s", partial);
        *slash = '/';
    }
    return true;
}

/* Not nftw: on an overlay a file's device may differ from its folder's, and FTW_MOUNT skips it. */
void file_remove_tree(const char *path)
{
    char *roots[] = {(char *)path, NULL};
    FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_XDEV | FTS_NOCHDIR, NULL);
    if (!walk)
        return;
    for (FTSENT *entry; (entry = fts_read(walk));) {
        if (entry->fts_info != FTS_D) /* a folder comes again after its content */
            remove(entry->fts_path);
    }
    fts_close(walk);
}

bool file_write_message(int fd, const ProtobufCMessage *message, struct failure *failure)
{
    uint8_t *packed = malloc(protobuf_c_message_get_packed_size(message) + 1);
    if (!packed)
        return fail_no_memory(failure);
    bool ok = file_write_fd(fd, packed, protobuf_c_message_pack(message, packed), failure);
    free(packed);
    return ok;
}

void *file_read_message(int fd, const ProtobufCMessageDescriptor *type, size_t limit,
                        struct failure *failure)
{
    struct blob packed;
    if (!file_read_fd(fd, limit, &packed, failure))
        return NULL;
    void *message = message_unpack(type, packed.data, packed.size);
    if (!message && errno == ENOMEM)
        fail_no_memory(failure);
    else if (!message)
        fail(failure, PROTOCOL, "it does not hold a valid %s", type->name);
    blob_fini(&packed);
    return message;
}

int memfd_new(const char *name, struct failure *failure)
{
    struct placeholders placeholders = {0};
    if (!standard_fds_are_open())
        placeholders = placeholders_open();
    int fd = fd_move_above_standard(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
    placeholders_close(&placeholders);
    if (fd < 0)
        fail_errno(failure, "cannot create a memfd");
    return fd;
}

int memfd_new_sized(const char *name, uint64_t size, struct failure *failure)
{
    int fd = memfd_new(name, failure);
    if (fd >= 0 &&
        (ftruncate(fd, (off_t)size) < 0 || fcntl(fd, F_ADD_SEALS, SIZE_SEALS | F_SEAL_SEAL) < 0)) {
        fail_errno(failure, "cannot size a memfd");
        close_fd(&fd);
    }
    return fd;
}

int memfd_from_message(const char *name, const ProtobufCMessage *message, struct failure *failure)
{
    int fd = memfd_new(name, failure);
    if (fd >= 0 && !(file_write_message(fd, message, failure) && memfd_seal_content(fd, failure)))
        close_fd(&fd);
    return fd;
}

bool memfd_seal_content(int fd, struct failure *failure)
{
    if (fcntl(fd, F_ADD_SEALS, CONTENT_SEALS | F_SEAL_SEAL) < 0)
        return fail_errno(failure, "cannot seal a memfd");
    return true;
}

static bool sealed_size(int fd, int wanted_seals, uint64_t *size)
{
    struct stat info;
    int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || (seals & wanted_seals) != wanted_seals || fstat(fd, &info) < 0)
        return false;
    *size = (uint64_t)info.st_size;
    return true;
}

bool memfd_check_content(int fd, size_t limit, struct failure *failure)
{
    uint64_t size;
    if (!sealed_size(fd, CONTENT_SEALS, &size))
        return fail(failure, INVALID_ARGUMENT,
                    "it is not a memfd sealed against writing, growing and shrinking");
    return size <= limit || fail_too_large(limit, failure);
}

static bool check_mappable(int fd, size_t size, struct failure *failure)
{
    uint64_t actual;
    return (sealed_size(fd, F_SEAL_SHRINK, &actual) && actual >= size) ||
           fail(failure, PROTOCOL, "expected a sealed memfd of %zu bytes", size);
}

void *memfd_map(int fd, size_t size, int protection, struct failure *failure)
{
    if (!check_mappable(fd, size, failure))
        return NULL;
    void *mapping = mmap(NULL, size, protection, MAP_SHARED, fd, 0);
    if (mapping == MAP_FAILED) {
        fail_errno(failure, "cannot map %zu bytes", size);
        return NULL;
    }
    return mapping;
}

bool memfd_map_at(int fd, void *address, size_t size, struct failure *failure)
{
    if (fd >= 0 && !check_mappable(fd, size, failure))
        return false;
    /* A hint that is checked does what MAP_FIXED_NOREPLACE does, also where that is unknown. */
    void *mapping = fd >= 0 ? mmap(address, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                            : mmap(address, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return fail_errno(failure, "cannot map %zu bytes", size);
    if (mapping != address) {
        munmap(mapping, size);
        return fail(failure, EXISTS, "the addresses at %p are in use", address);
    }
    madvise(mapping, size, MADV_DONTFORK);
    return true;
}
