/*
 * What --json needs besides Jansson. As there, NULL means that memory ran out, and a function that
 * takes a value over also takes NULL, so one check at the end covers a whole document.
 */
#pragma once

#include <jansson.h>

#include "proto/base/failure.h"

/* Bytes that are not UTF-8 become '?'. */
json_t *json_text(const char *text);
json_t *json_text_or_null(const char *text); /* null for "" */
json_t *json_textf(const char *format, ...) __attribute__((format(printf, 1, 2)));
json_t *json_unsigned(uint64_t value);
json_t *json_unsigned_if(bool known, uint64_t value); /* or null */

/* Takes both over, and returns the list. */
json_t *json_append(json_t *list, json_t *value);

json_t *json_text_list(char *const *texts, size_t count);

struct json_member {
    const char *key;
    json_t *value;
};

/* An object, which takes the values over. */
json_t *json_members(const struct json_member *members, size_t count);

/* The same without those that are null. */
json_t *json_known_members(const struct json_member *members, size_t count);

/* Takes the object over too, and returns it. */
json_t *json_add_members(json_t *object, const struct json_member *members, size_t count);

/* An object with every field under its own name. Enum values are their names in lower case. */
json_t *json_message(const ProtobufCMessage *message);

/* Takes `document` over. It is printed in ASCII, so that no text in it can steer a terminal. */
bool json_print(json_t *document, struct failure *failure);
