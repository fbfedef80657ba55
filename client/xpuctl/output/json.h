/*
 * What --json needs besides Jansson. As there, NULL means that memory ran out, and a function that
 * takes a value over also takes NULL, so one check at the end covers a whole document.
 */
#pragma once

#include <jansson.h>

#include "proto/base/failure.h"

/* Makes a JSON string, in which bytes that are not UTF-8 become '?'. */
json_t *json_text(const char *text);
json_t *json_text_or_null(const char *text); /* null for "" */
json_t *json_textf(const char *format, ...) __attribute__((format(printf, 1, 2)));
json_t *json_unsigned(uint64_t value);
json_t *json_unsigned_if(bool known, uint64_t value); /* or null */

/* Appends `value` to `list`, takes over both, and returns the list. */
json_t *json_append(json_t *list, json_t *value);

json_t *json_text_list(char *const *texts, size_t count);

struct json_member {
    const char *key;
    json_t *value;
};

/* Makes an object of the members, and takes over their values. */
json_t *json_members(const struct json_member *members, size_t count);

/* Like json_members, but leaves out the members that are null. */
json_t *json_known_members(const struct json_member *members, size_t count);

/* Adds the members to `object`, takes over it and their values, and returns it. */
json_t *json_add_members(json_t *object, const struct json_member *members, size_t count);

/* Makes an object with every field of a message. An enum value becomes its name in lower case. */
json_t *json_message(const ProtobufCMessage *message);

/* Prints `document` and takes it over. The output is ASCII, so no text can control a terminal. */
bool json_print(json_t *document, struct failure *failure);
