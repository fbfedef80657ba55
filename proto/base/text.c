#include "proto/base/text.h"

#include "proto/base/util.h"
#include <ctype.h>
#include <string.h>
#include <strings.h>

struct unit {
    const char *name;
    uint64_t scale;
};

/* Three significant digits, in the largest of `units` that is not above the value. */
static struct short_text format_scaled(uint64_t value, const struct unit *units, size_t count)
{
    struct short_text out;
    size_t index = 0;
    while (index + 1 < count && value >= units[index + 1].scale)
        index++;
    double scaled = (double)value / (double)units[index].scale;
    int decimals = index == 0 || scaled >= 99.95 ? 0 : scaled >= 9.995 ? 1 : 2;
    snprintf(out.text, sizeof out.text, "%.*f %s", decimals, scaled, units[index].name);
    return out;
}

struct short_text text_bytes(uint64_t bytes)
{
    static const struct unit units[] = {
        {"B", 1},
        {"KiB", 1ULL << 10},
        {"MiB", 1ULL << 20},
        {"GiB", 1ULL << 30},
        {"TiB", 1ULL << 40},
        {"PiB", 1ULL << 50},
        {"EiB", 1ULL << 60},
    };
    return format_scaled(bytes, units, LENGTH(units));
}

struct short_text text_duration(uint64_t ns)
{
    static const struct unit units[] = {
        {"ns", 1},
        {"us", NS_PER_US},
        {"ms", NS_PER_MS},
        {"s", NS_PER_S},
        {"min", 60 * NS_PER_S},
        {"h", 3600 * NS_PER_S},
        {"d", 86400 * NS_PER_S},
    };
    return format_scaled(ns, units, LENGTH(units));
}

struct short_text text_uuid(const uint8_t uuid[UUID_BYTES])
{
    struct short_text out;
    char *at = out.text;
    for (int i = 0; i < UUID_BYTES; i++) {
        bool dash = i == 4 || i == 6 || i == 8 || i == 10;
        at += snprintf(at, 4, "%s%02x", dash ? "-" : "", uuid[i]);
    }
    return out;
}

int text_parse_uuid_prefix(const char *text, uint8_t uuid[UUID_BYTES])
{
    int digits = 0;
    memset(uuid, 0, UUID_BYTES);
    for (; *text; text++) {
        int c = tolower((unsigned char)*text);
        if (c == '-')
            continue;
        if (!isxdigit(c) || digits == 2 * UUID_BYTES)
            return -1;
        int nibble = isdigit(c) ? c - '0' : c - 'a' + 10;
        uuid[digits / 2] |= (uint8_t)(digits % 2 ? nibble : nibble << 4);
        digits++;
    }
    return digits;
}

/* Not strtod, which follows the locale and takes signs, exponents, "inf" and hexadecimal. */
static bool parse_scaled(const char *text, const struct unit *units, size_t count, uint64_t *out)
{
    unsigned __int128 digits = 0;
    uint64_t divisor = 1;
    int digit_count = 0;
    bool in_fraction = false;
    for (; isdigit((unsigned char)*text) || (*text == '.' && !in_fraction); text++) {
        if (*text == '.') {
            in_fraction = true;
            continue;
        }
        if (++digit_count > 19)
            return false;
        digits = digits * 10 + (unsigned)(*text - '0');
        divisor *= in_fraction ? 10 : 1;
    }
    text += strspn(text, " \t");
    for (size_t i = 0; i < count && digit_count > 0; i++) {
        if (strcasecmp(text, units[i].name) != 0)
            continue;
        unsigned __int128 value = digits * units[i].scale / divisor;
        *out = (uint64_t)value;
        return value <= UINT64_MAX;
    }
    return false;
}

bool text_parse_duration(const char *text, uint64_t *ns)
{
    static const struct unit units[] = {
        {"ns", 1},
        {"us", NS_PER_US},
        {"µs", NS_PER_US},
        {"ms", NS_PER_MS},
        {"", NS_PER_S},
        {"s", NS_PER_S},
        {"sec", NS_PER_S},
        {"secs", NS_PER_S},
        {"second", NS_PER_S},
        {"seconds", NS_PER_S},
        {"m", 60 * NS_PER_S},
        {"min", 60 * NS_PER_S},
        {"mins", 60 * NS_PER_S},
        {"minute", 60 * NS_PER_S},
        {"minutes", 60 * NS_PER_S},
        {"h", 3600 * NS_PER_S},
        {"hr", 3600 * NS_PER_S},
        {"hour", 3600 * NS_PER_S},
        {"hours", 3600 * NS_PER_S},
        {"d", 86400 * NS_PER_S},
        {"day", 86400 * NS_PER_S},
        {"days", 86400 * NS_PER_S},
    };
    return parse_scaled(text, units, LENGTH(units), ns);
}

bool text_parse_switch(const char *text, bool *on)
{
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};
    for (size_t i = 0; i < LENGTH(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *on = i % 2;
            return true;
        }
    }
    return false;
}

bool text_parse_bytes(const char *text, uint64_t *bytes)
{
    static const struct unit units[] = {
        {"", 1},
        {"b", 1},
        {"k", 1ULL << 10},
        {"kb", 1ULL << 10},
        {"ki", 1ULL << 10},
        {"kib", 1ULL << 10},
        {"m", 1ULL << 20},
        {"mb", 1ULL << 20},
        {"mi", 1ULL << 20},
        {"mib", 1ULL << 20},
        {"g", 1ULL << 30},
        {"gb", 1ULL << 30},
        {"gi", 1ULL << 30},
        {"gib", 1ULL << 30},
        {"t", 1ULL << 40},
        {"tb", 1ULL << 40},
        {"ti", 1ULL << 40},
        {"tib", 1ULL << 40},
    };
    return parse_scaled(text, units, LENGTH(units), bytes);
}

/* The length of the character at `text`, or 0 if it is not valid UTF-8. */
static size_t decode_utf8(const char *text, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    *character = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    *character &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *character = *character << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = *character >= 0xd800 && *character <= 0xdfff;
    return *character < smallest[length] || *character > 0x10ffff || surrogate ? 0 : length;
}

void text_repair_utf8(char *text)
{
    while (*text) {
        uint32_t character;
        size_t length = decode_utf8(text, &character);
        if (length == 0)
            *text = '?';
        text += MAX(length, 1);
    }
}

void text_copy(char *destination, size_t capacity, const char *source)
{
    snprintf(destination, capacity, "%s", source);
    text_repair_utf8(destination);
}

static bool steers_terminal(uint32_t character)
{
    return character < 0x20 || (character >= 0x7f && character < 0xa0) ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

/* Consumes one character, or one byte that it escapes. */
static struct short_text escape_next(const char **text, bool keep_lines)
{
    struct short_text piece = {0};
    uint32_t character;
    size_t length = decode_utf8(*text, &character);
    bool kept = keep_lines && (**text == '\n' || **text == '\t');
    if (length == 0 || (steers_terminal(character) && !kept)) {
        snprintf(piece.text, sizeof piece.text, "\\x%02x", (uint8_t)(*text)[0]);
        length = 1;
    } else {
        memcpy(piece.text, *text, length);
    }
    *text += length;
    return piece;
}

void text_write_escaped(FILE *out, const char *text, bool keep_lines)
{
    while (*text)
        fputs(escape_next(&text, keep_lines).text, out);
}

void text_escape(char *destination, size_t capacity, const char *text)
{
    size_t used = 0;
    while (*text) {
        struct short_text piece = escape_next(&text, false);
        size_t length = strlen(piece.text);
        if (used + length >= capacity)
            break;
        memcpy(destination + used, piece.text, length);
        used += length;
    }
    destination[used] = '\0';
}
