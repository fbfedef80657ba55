#include "daemon/config/limit_type.h"

#include "daemon/config/value.h"
#include "proto/base/util.h"

static void describe_number(const uint64_t *number, Xpud__LimitUnit unit, Xpud__Limit *limit)
{
    limit->unit = unit;
    limit->unlimited = *number == CONFIG_UNLIMITED;
    limit->number = limit->unlimited ? 0 : *number;
}

static bool read_count(char *text, void *field, struct failure *failure)
{
    return value_read_count(text, field, failure);
}

static void describe_count(const void *field, Xpud__Limit *limit)
{
    describe_number(field, XPUD__LIMIT_UNIT__LIMIT_COUNT, limit);
}

const struct limit_type limit_type_count = {.read = read_count, .describe = describe_count};

static bool read_timeout(char *text, void *field, struct failure *failure)
{
    return value_read_timeout(text, field, failure);
}

static void describe_timeout(const void *field, Xpud__Limit *limit)
{
    describe_number(field, XPUD__LIMIT_UNIT__LIMIT_NS, limit);
}

const struct limit_type limit_type_timeout = {.read = read_timeout, .describe = describe_timeout};

static bool read_switch(char *text, void *field, struct failure *failure)
{
    return value_read_switch(text, field, failure);
}

static void describe_switch(const void *field, Xpud__Limit *limit)
{
    limit->unit = XPUD__LIMIT_UNIT__LIMIT_SWITCH;
    limit->number = *(const bool *)field;
}

const struct limit_type limit_type_switch = {.read = read_switch, .describe = describe_switch};

static bool read_memory(char *text, void *field, struct failure *failure)
{
    struct limits *limits = CONTAINER_OF(field, struct limits, memory_bytes);
    return value_read_memory(text, &limits->memory_bytes, &limits->memory_percent, failure);
}

static void describe_memory(const void *field, Xpud__Limit *limit)
{
    const struct limits *limits = CONTAINER_OF(field, struct limits, memory_bytes);
    if (limits->memory_percent > 0) {
        limit->unit = XPUD__LIMIT_UNIT__LIMIT_RATIO;
        limit->ratio = limits->memory_percent / 100;
    } else {
        describe_number(field, XPUD__LIMIT_UNIT__LIMIT_BYTES, limit);
    }
}

static bool copy_memory(void *field, const void *from, UNUSED struct failure *failure)
{
    struct limits *limits = CONTAINER_OF(field, struct limits, memory_bytes);
    const struct limits *source = CONTAINER_OF(from, struct limits, memory_bytes);
    limits->memory_bytes = source->memory_bytes;
    limits->memory_percent = source->memory_percent;
    return true;
}

const struct limit_type limit_type_memory = {read_memory, describe_memory, copy_memory};

static bool read_devices(char *text, void *field, struct failure *failure)
{
    struct device_set *set = field;
    set->all = false;
    return device_set_read(set, text, failure);
}

static void describe_devices(const void *field, Xpud__Limit *limit)
{
    static char *all[] = {"*"};
    const struct device_set *set = field;
    limit->unit = XPUD__LIMIT_UNIT__LIMIT_WORDS;
    limit->words = set->all ? all : set->selectors;
    limit->n_words = set->all ? LENGTH(all) : set->count;
}

static bool copy_devices(void *field, const void *from, struct failure *failure)
{
    return device_set_copy(field, from, failure);
}

const struct limit_type limit_type_devices = {read_devices, describe_devices, copy_devices};

static bool read_weight(char *text, void *field, struct failure *failure)
{
    return value_read_weight(text, field, failure);
}

static void describe_weight(const void *field, Xpud__Limit *limit)
{
    limit->unit = XPUD__LIMIT_UNIT__LIMIT_COUNT;
    limit->number = *(const uint32_t *)field;
}

const struct limit_type limit_type_weight = {.read = read_weight, .describe = describe_weight};

static bool read_share(char *text, void *field, struct failure *failure)
{
    return value_read_share(text, field, failure);
}

static void describe_share(const void *field, Xpud__Limit *limit)
{
    limit->unit = XPUD__LIMIT_UNIT__LIMIT_RATIO;
    limit->ratio = *(const double *)field / 100;
}

const struct limit_type limit_type_share = {.read = read_share, .describe = describe_share};

static bool read_class(char *text, void *field, struct failure *failure)
{
    return value_read_class(text, field, failure);
}

static void describe_class(const void *field, Xpud__Limit *limit)
{
    static char *names[] = {"normal", "urgent"};
    limit->unit = XPUD__LIMIT_UNIT__LIMIT_WORD;
    limit->words = &names[*(const bool *)field];
    limit->n_words = 1;
}

const struct limit_type limit_type_class = {.read = read_class, .describe = describe_class};
