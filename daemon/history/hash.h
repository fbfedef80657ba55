/* Hashes the keys of summaries and of a profile's groups. Start from a seed that no client knows.
 */
#pragma once

#include <stdint.h>
#include <string.h>

static inline uint64_t hash_add(uint64_t hash, uint64_t value)
{
    unsigned __int128 product = (unsigned __int128)(hash ^ value) * 0x9e3779b97f4a7c15ULL;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_add_text(uint64_t hash, const char *text)
{
    uint64_t word;
    size_t left = strlen(text);
    for (; left >= sizeof word; left -= sizeof word, text += sizeof word) {
        memcpy(&word, text, sizeof word);
        hash = hash_add(hash, word);
    }
    for (word = 0; *text; text++)
        word = word << 8 | (uint8_t)*text;
    return hash_add(hash, word);
}
