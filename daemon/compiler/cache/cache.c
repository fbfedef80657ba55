#include "daemon/compiler/cache/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <nettle/base16.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "daemon/compiler/base/envelope.h"
#include "daemon/tools/compile.pb-c.h"
#include "proto/base/util.h"
#include "proto/limits.h"

static const struct envelope_format format = {"cache file", "\x89XPC\r\n\x1a\n", 1,
                                              &xpud__cache_entry__descriptor};

struct hasher {
    ProtobufCBuffer sink;
    struct sha256_ctx hash;
};

struct cached_file {
    char name[NAME_MAX + 1];
    uint64_t size;
    uint64_t used_ns;
};

static void hash_bytes(ProtobufCBuffer *sink, size_t size, const uint8_t *data)
{
    if (size)
        sha256_update(&CONTAINER_OF(sink, struct hasher, sink)->hash, size, data);
}

static void hash_text(struct hasher *hasher, const char *text)
{
    hash_bytes(&hasher->sink, strlen(text) + 1, (const uint8_t *)text);
}

struct cache_key cache_key(const ProtobufCMessage *input, const char *const *words)
{
    struct hasher hasher = {.sink.append = hash_bytes};
    sha256_init(&hasher.hash);
    hash_text(&hasher, RELEASE_VERSION);
    for (; *words; words++)
        hash_text(&hasher, *words);
    if (input)
        protobuf_c_message_pack_to_buffer(input, &hasher.sink);

    uint8_t digest[SHA256_DIGEST_SIZE];
    struct cache_key key = {""};
    sha256_digest(&hasher.hash, sizeof digest, digest);
    base16_encode_update(key.name, sizeof digest, digest);
    return key;
}

static bool path_of(const struct cache *cache, const char *name, char path[PATH_MAX])
{
    return snprintf(path, PATH_MAX, "%s/%s/%s", cache->folder, cache->part, name) < PATH_MAX;
}

bool cache_load(const struct cache *cache, const struct cache_key *key, struct blob *module,
                struct buffer *log)
{
    char path[PATH_MAX];
    struct blob file;
    struct failure ignored;
    if (!path_of(cache, key->name, path) || !file_read(path, LIMIT_COMPILED_BYTES, &file, &ignored))
        return false;
    Xpud__CacheEntry *entry = envelope_unpack(&format, span_of(file.data, file.size), &ignored);
    blob_fini(&file);
    bool hit = entry && blob_copy(entry->module.data, entry->module.len, module, &ignored);
    if (hit) {
        buffer_add(log, span_of(entry->log.data, entry->log.len));
        utimensat(AT_FDCWD, path, NULL, 0);
    }
    message_free(entry);
    return hit;
}

static int newest_first(const void *left, const void *right)
{
    const struct cached_file *a = left;
    const struct cached_file *b = right;
    return (a->used_ns < b->used_ns) - (a->used_ns > b->used_ns);
}

/* A half-written file that a killed compiler left is listed too, and so goes in its turn. */
static void list_files(DIR *folder, struct buffer *files)
{
    for (struct dirent *entry; (entry = readdir(folder));) {
        struct stat info;
        if (fstatat(dirfd(folder), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) < 0 ||
            !S_ISREG(info.st_mode))
            continue;
        struct cached_file file = {
            .size = (uint64_t)info.st_size,
            .used_ns = (uint64_t)info.st_mtim.tv_sec * NS_PER_S + (uint64_t)info.st_mtim.tv_nsec,
        };
        snprintf(file.name, sizeof file.name, "%s", entry->d_name);
        buffer_add(files, span_of(&file, sizeof file));
    }
}

void cache_trim(const struct cache *cache)
{
    char path[PATH_MAX];
    DIR *folder = path_of(cache, "", path) ? opendir(path) : NULL;
    if (!folder)
        return;
    struct buffer list = {0};
    list_files(folder, &list);
    struct cached_file *files = (struct cached_file *)list.blob.data;
    size_t count = list.blob.size / sizeof *files;
    if (count)
        qsort(files, count, sizeof *files, newest_first);
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        total += files[i].size;
        if (total > cache->limit_bytes || i >= cache->limit_files)
            unlinkat(dirfd(folder), files[i].name, 0);
    }
    buffer_fini(&list);
    closedir(folder);
}

/* With no fsync: the checksum shows a file that a power cut left short. */
static void replace_file(const struct cache *cache, const char *name, const struct blob *content)
{
    char path[PATH_MAX];
    char partial[PATH_MAX];
    if (!path_of(cache, name, path) || !path_of(cache, "partial.XXXXXX", partial))
        return;
    int fd = mkostemp(partial, O_CLOEXEC);
    if (fd < 0)
        return;
    struct failure ignored;
    bool written = file_write_fd(fd, content->data, content->size, &ignored);
    if (close(fd) < 0 || !written || rename(partial, path) < 0)
        unlink(partial);
}

void cache_store(const struct cache *cache, const struct cache_key *key, const struct blob *module,
                 struct span log)
{
    Xpud__CacheEntry entry = XPUD__CACHE_ENTRY__INIT;
    entry.module = (ProtobufCBinaryData){module->size, module->data};
    entry.log = (ProtobufCBinaryData){log.size, (uint8_t *)log.start};
    char folder[PATH_MAX];
    struct blob file;
    struct failure ignored;
    if (!path_of(cache, "", folder) || !file_make_folders(folder, &ignored) ||
        !envelope_pack(&format, &entry.base, &file, &ignored))
        return;
    replace_file(cache, key->name, &file);
    blob_fini(&file);
}
