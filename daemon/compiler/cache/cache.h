/*
 * Results on disk, one checksummed file each, in a part of the cache folder for each kind.
 * Several compilers may use it at once. It never fails: what cannot be read is a miss, and what
 * cannot be written is not kept.
 */
#pragma once

#include <nettle/sha2.h>

#include "daemon/code/buffer.h"

#define CACHE_LIMIT_BYTES (1ULL << 30)
#define CACHE_LIMIT_PORTABLE_BYTES (256ULL << 20)
#define CACHE_LIMIT_FILES 16384

struct cache {
    const char *folder;
    const char *part;
    uint64_t limit_bytes;
    size_t limit_files;
};

struct cache_key {
    char name[2 * SHA256_DIGEST_SIZE + 1];
};

/* Hashes our release, `words`, which end with NULL, and `input`, unless that is NULL. */
struct cache_key cache_key(const ProtobufCMessage *input, const char *const *words);

/* On a hit, gives what was stored, and adds to `log` what its build logged. */
bool cache_load(const struct cache *cache, const struct cache_key *key, struct blob *module,
                struct buffer *log);

void cache_store(const struct cache *cache, const struct cache_key *key, const struct blob *module,
                 struct span log);

/* Removes the files that were used longest ago, until the part is within its limits. */
void cache_trim(const struct cache *cache);
