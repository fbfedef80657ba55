/* Text for people: sizes, durations, UUIDs, and other people's text made safe to show. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "proto/limits.h"

/* A string that is returned by value, for use inside one printf call: text_bytes(size).text */
struct short_text {
    char text[40];
};

struct short_text text_bytes(uint64_t bytes);                /* "512 B", "1.50 GiB" */
struct short_text text_duration(uint64_t ns);                /* "850 ns", "12.3 us", "2.00 s" */
struct short_text text_uuid(const uint8_t uuid[UUID_BYTES]); /* 8-4-4-4-12, lower case */

/* Reads hex digits in either case, skipping dashes. Returns how many, or -1 for anything else. */
int text_parse_uuid_prefix(const char *text, uint8_t uuid[UUID_BYTES]);

/* Reads "90s", "2min", "1.5 h", "250ms"; a bare number is seconds. */
bool text_parse_duration(const char *text, uint64_t *ns);

/* Reads "4096", "8G", "8 GiB", "1.5gb". Every multiple is a power of 1024. */
bool text_parse_bytes(const char *text, uint64_t *bytes);

/* Reads "yes" or "no", "true" or "false", "on" or "off", "1" or "0", in any letter case. */
bool text_parse_switch(const char *text, bool *on);

/* Replaces each byte that is not part of valid UTF-8 with '?', as protobuf and JSON require. */
void text_repair_utf8(char *text);

/* Copies as much of `source` as fits, with a NUL, and repairs its UTF-8. */
void text_copy(char *destination, size_t capacity, const char *source);

/*
 * Writes text that cannot steer a terminal or forge a log line: control characters, direction
 * overrides and invalid UTF-8 become \xNN. With `keep_lines`, newlines and tabs stay.
 */
void text_write_escaped(FILE *out, const char *text, bool keep_lines);

/* Escapes text as text_write_escaped does, into one line with as many whole characters as fit. */
void text_escape(char *destination, size_t capacity, const char *text);
