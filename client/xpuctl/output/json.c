#include "client/xpuctl/output/json.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/text.h"

json_t *json_text(const char *text)
{
    char *copy = strdup(text);
    if (!copy)
        return NULL;
    text_repair_utf8(copy);
    json_t *value = json_string(copy);
    free(copy);
    return value;
}

json_t *json_text_or_null(const char *text)
{
    return text[0] ? json_text(text) : json_null();
}

json_t *json_textf(const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    if (length < 0)
        return NULL;
    json_t *value = json_text(text);
    free(text);
    return value;
}

json_t *json_unsigned(uint64_t value)
{
    return value <= INT64_MAX ? json_integer((json_int_t)value) : json_real((double)value);
}

json_t *json_unsigned_if(bool known, uint64_t value)
{
    return known ? json_unsigned(value) : json_null();
}

json_t *json_append(json_t *list, json_t *value)
{
    if (json_array_append_new(list, value) == 0)
        return list;
    json_decref(list);
    return NULL;
}

json_t *json_text_list(char *const *texts, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        list = json_append(list, json_text(texts[i]));
    return list;
}

static json_t *put(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) == 0)
        return object;
    json_decref(object);
    return NULL;
}

json_t *json_add_members(json_t *object, const struct json_member *members, size_t count)
{
    for (size_t i = 0; i < count; i++)
        object = put(object, members[i].key, members[i].value);
    return object;
}

json_t *json_members(const struct json_member *members, size_t count)
{
    return json_add_members(json_object(), members, count);
}

json_t *json_known_members(const struct json_member *members, size_t count)
{
    json_t *object = json_object();
    for (size_t i = 0; i < count; i++) {
        if (!json_is_null(members[i].value))
            object = put(object, members[i].key, members[i].value);
    }
    return object;
}

static json_t *enum_word(const ProtobufCEnumDescriptor *type, int number)
{
    const ProtobufCEnumValue *value = protobuf_c_enum_descriptor_get_value(type, number);
    char word[LIMIT_NAME_BYTES + 1];
    text_copy(word, sizeof word, value ? value->name : "unknown");
    for (char *letter = word; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return json_string(word);
}

static json_t *element(const ProtobufCFieldDescriptor *field, const void *values, size_t index)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_UINT32:
        return json_unsigned(((const uint32_t *)values)[index]);
    case PROTOBUF_C_TYPE_UINT64:
        return json_unsigned(((const uint64_t *)values)[index]);
    case PROTOBUF_C_TYPE_BOOL:
        return json_boolean(((const protobuf_c_boolean *)values)[index]);
    case PROTOBUF_C_TYPE_ENUM:
        return enum_word(field->descriptor, ((const int *)values)[index]);
    case PROTOBUF_C_TYPE_STRING:
        return json_text(((char *const *)values)[index]);
    default:
        return json_null(); /* a test fails if a message that is printed gets such a field */
    }
}

static json_t *field_value(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
    const void *member = (const char *)message + field->offset;
    if (field->label != PROTOBUF_C_LABEL_REPEATED)
        return element(field, member, 0);

    const size_t *count = (const void *)((const char *)message + field->quantifier_offset);
    json_t *list = json_array();
    for (size_t i = 0; i < *count; i++)
        list = json_append(list, element(field, *(const void *const *)member, i));
    return list;
}

json_t *json_message(const ProtobufCMessage *message)
{
    json_t *object = json_object();
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        object = put(object, field->name, field_value(message, field));
    }
    return object;
}

bool json_print(json_t *document, struct failure *failure)
{
    char *text = document ? json_dumps(document, JSON_INDENT(2) | JSON_ENSURE_ASCII) : NULL;
    json_decref(document);
    if (!text)
        return fail_no_memory(failure);
    puts(text);
    free(text);
    return true;
}
