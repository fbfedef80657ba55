#include "proto/job/quick_launch.h"

#include <string.h>

#include "proto/base/util.h"

enum {
    WIRE_NUMBER = 0,
    WIRE_BYTES = 2,
};

/* Longer numbers are left to protobuf-c, and with them every question of overflow and sign. */
#define SHORT_NUMBER_BYTES 4
#define LONG_NUMBER_BYTES 9

/* Reads packed fields. An error sets `*failed`, after which the values read are meaningless. */
struct field_reader {
    const uint8_t *at;
    const uint8_t *end;
    bool *failed;
};

static bool has_more(const struct field_reader *reader)
{
    return reader->at < reader->end && !*reader->failed;
}

static uint64_t read_number(struct field_reader *reader, unsigned most_bytes)
{
    uint64_t value = 0;
    for (unsigned i = 0; i < most_bytes && reader->at < reader->end; i++) {
        uint8_t byte = *reader->at++;
        value |= (uint64_t)(byte & 0x7f) << (7 * i);
        if (byte < 0x80)
            return value;
    }
    *reader->failed = true;
    return 0;
}

static bool skip_tag(struct field_reader *reader, unsigned field, unsigned wire_type)
{
    bool present = has_more(reader) && *reader->at == (field << 3 | wire_type);
    reader->at += present;
    return present;
}

static uint64_t number_field(struct field_reader *reader, unsigned field, unsigned most_bytes)
{
    return skip_tag(reader, field, WIRE_NUMBER) ? read_number(reader, most_bytes) : 0;
}

/* Returns a reader of the field's content, which is empty if the field is absent. */
static struct field_reader bytes_field(struct field_reader *reader, unsigned field)
{
    size_t size = skip_tag(reader, field, WIRE_BYTES) ? read_number(reader, SHORT_NUMBER_BYTES) : 0;
    if (size > (size_t)(reader->end - reader->at)) {
        *reader->failed = true;
        size = 0;
    }
    reader->at += size;
    return (struct field_reader){reader->at - size, reader->at, reader->failed};
}

static size_t copy_field(struct field_reader *reader, unsigned field, void *to, size_t capacity)
{
    struct field_reader content = bytes_field(reader, field);
    size_t size = (size_t)(content.end - content.at);
    if (size > capacity) {
        *reader->failed = true;
        return 0;
    }
    memcpy(to, content.at, size);
    return size;
}

static size_t list_field(struct field_reader *reader, unsigned field, uint32_t *values,
                         size_t capacity)
{
    struct field_reader list = bytes_field(reader, field);
    size_t count = 0;
    while (count < capacity && has_more(&list))
        values[count++] = (uint32_t)read_number(&list, SHORT_NUMBER_BYTES);
    *reader->failed |= has_more(&list);
    return count;
}

static size_t axes_field(struct field_reader *reader, unsigned field, uint64_t values[3])
{
    struct field_reader list = bytes_field(reader, field);
    size_t count = 0;
    while (count < 3 && has_more(&list))
        values[count++] = read_number(&list, LONG_NUMBER_BYTES);
    *reader->failed |= has_more(&list);
    return count;
}

static void read_launch(struct field_reader *reader, struct quick_launch *decoded)
{
    Xpud__Launch *launch = &decoded->launch;
    *launch = (Xpud__Launch)XPUD__LAUNCH__INIT;
    launch->global = decoded->global;
    launch->offset = decoded->offset;
    launch->local = decoded->local;
    launch->arg_kinds = (Xpud__ArgKind *)decoded->kinds;
    launch->arg_types = (Xpud__Type *)decoded->types;
    launch->arg_sizes = decoded->sizes;
    launch->arg_data.data = decoded->data;

    launch->module = number_field(reader, 1, LONG_NUMBER_BYTES);
    launch->kernel = (uint32_t)number_field(reader, 2, SHORT_NUMBER_BYTES);
    launch->n_global = axes_field(reader, 3, decoded->global);
    launch->n_local = list_field(reader, 4, decoded->local, LENGTH(decoded->local));
    launch->n_arg_kinds = list_field(reader, 5, decoded->kinds, QUICK_LAUNCH_ARGS);
    launch->n_arg_types = list_field(reader, 6, decoded->types, QUICK_LAUNCH_ARGS);
    launch->n_arg_sizes = list_field(reader, 7, decoded->sizes, QUICK_LAUNCH_ARGS);
    launch->arg_data.len = copy_field(reader, 8, decoded->data, sizeof decoded->data);
    launch->n_offset = axes_field(reader, 9, decoded->offset);
    *reader->failed |= has_more(reader);
}

bool quick_launch_decode(struct quick_launch *decoded, const uint8_t *packed, size_t size)
{
    bool failed = false;
    struct field_reader reader = {packed, packed + size, &failed};
    Xpud__Job *job = &decoded->job;
    *job = (Xpud__Job)XPUD__JOB__INIT;
    job->submitted_ns = number_field(&reader, 1, LONG_NUMBER_BYTES);
    struct field_reader launch = bytes_field(&reader, 2);
    if (!has_more(&launch))
        return false;
    read_launch(&launch, decoded);
    decoded->label[copy_field(&reader, 8, decoded->label, LIMIT_LABEL_BYTES)] = '\0';
    job->body_case = XPUD__JOB__BODY_LAUNCH;
    job->launch = &decoded->launch;
    job->label = decoded->label;
    return !failed && reader.at == reader.end;
}
