#include "client/xpuctl/history/filter.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "client/xpuctl/base/number.h"
#include "client/xpuctl/output/date_time.h"
#include "proto/base/util.h"
#include "proto/job/job.h"

/* As in xpud_device_find: more digits are the start of a UUID. */
#define MAX_INDEX_DIGITS 3

#define CLOCK_SLACK_NS (60 * (int64_t)NS_PER_S)

static bool read_date_time(const struct cli_options *options, enum option_id id, int64_t now_ns,
                           int64_t *unix_ns, struct failure *failure)
{
    if (!options->values[id] || date_time_parse(options->values[id], now_ns, unix_ns, failure))
        return true;
    failure_prefix(failure, "%s", option_name(id));
    return false;
}

static bool read_period(struct filter *filter, const struct cli_options *options,
                        struct failure *failure)
{
    Xpud__JobFilter *message = &filter->message;
    if (!read_date_time(options, OPTION_SINCE, filter->now_ns, &message->since_ns, failure) ||
        !read_date_time(options, OPTION_UNTIL, filter->now_ns, &message->until_ns, failure))
        return false;
    if (message->until_ns != 0 && message->since_ns >= message->until_ns)
        return fail(failure, INVALID_ARGUMENT, "--since (%s) must be earlier than --until (%s)",
                    date_time_text(message->since_ns).text, date_time_text(message->until_ns).text);
    /* After midnight, 23:00 means yesterday's. A database file may come from another clock. */
    if (message->since_ns - filter->now_ns > CLOCK_SLACK_NS && !options->given[OPTION_DATABASE])
        return fail(failure, INVALID_ARGUMENT,
                    "--since (%s) is in the future; a time with no date is today's",
                    date_time_text(message->since_ns).text);
    return true;
}

static bool read_process(Xpud__JobFilter *message, const struct cli_options *options,
                         struct failure *failure)
{
    const char *client = options->values[OPTION_CLIENT];
    const char *pid = options->values[OPTION_PID];
    if (client &&
        (!number_parse_list(client, XPUD__TYPE__TYPE_U64, false, 1, &message->client, failure) ||
         message->client == 0))
        return fail(failure, INVALID_ARGUMENT,
                    "--client takes an ID as 'xpuctl clients' lists it, a whole number above 0, "
                    "not '%.100s'; for a name use --program",
                    client);
    if (pid && (!number_parse_list(pid, XPUD__TYPE__TYPE_U32, false, 1, &message->pid, failure) ||
                message->pid == 0))
        return fail(failure, INVALID_ARGUMENT,
                    "--pid takes a process's ID, a whole number above 0, not '%.100s'", pid);
    return true;
}

static bool read_min_duration(const char *text, uint64_t *ns, struct failure *failure)
{
    return !text || date_time_parse_duration(text, ns) ||
           fail(failure, INVALID_ARGUMENT,
                "--min-duration takes a time with its unit, as in 500us or 2s, not '%.100s'", text);
}

static bool read_text(const struct cli_options *options, enum option_id id, char **field,
                      struct failure *failure)
{
    const char *text = options->values[id];
    if (!text)
        return true;
    if (strlen(text) > LIMIT_KERNEL_NAME_BYTES)
        return fail(failure, INVALID_ARGUMENT, "%s takes at most %d bytes", option_name(id),
                    LIMIT_KERNEL_NAME_BYTES);
    *field = (char *)text;
    return true;
}

/* A mangled name also matches its readable form, which is what the daemon records. */
static bool read_kernel(struct filter *filter, const struct cli_options *options,
                        struct failure *failure)
{
    const char *text = options->values[OPTION_KERNEL];
    if (text && demangle_kernel(text, &filter->readable_kernel))
        filter->message.other_kernel = filter->readable_kernel.text;
    return read_text(options, OPTION_KERNEL, &filter->message.kernel, failure);
}

/* Returns the word at `index` of a list of words, or NULL past the end. */
typedef const char *word_fn(unsigned index);

static const char *status_word(unsigned index)
{
    if (index == 0)
        return "failed";
    return code_is_known((Xpud__Code)(index - 1)) ? code_name((Xpud__Code)(index - 1)) : NULL;
}

static const char *kind_word(unsigned index)
{
    return index < JOB_KIND_COUNT ? job_kind_name((enum job_kind)index) : NULL;
}

static const char *running_status_word(unsigned index)
{
    static const char *const words[] = {JOB_STATUS_RUNNING, JOB_STATUS_WAITING,
                                        JOB_STATUS_STOPPING};
    return index < LENGTH(words) ? words[index] : NULL;
}

static const char *running_kind_word(unsigned index)
{
    static const char *const words[] = {JOB_KIND_NAME_BUILD, JOB_KIND_NAME_SIGNAL};
    return index < LENGTH(words) ? words[index] : kind_word(index - (unsigned)LENGTH(words));
}

static bool read_word(const struct cli_options *options, enum option_id id, word_fn *word,
                      char **field, struct failure *failure)
{
    const char *text = options->values[id];
    if (!text)
        return true;
    char words[1024] = "";
    for (unsigned i = 0; word(i); i++) {
        if (strcasecmp(text, word(i)) == 0) {
            *field = (char *)word(i);
            return true;
        }
        size_t used = strlen(words);
        snprintf(words + used, sizeof words - used, "%s%s", i ? ", " : "", word(i));
    }
    return fail(failure, INVALID_ARGUMENT, "%s cannot be '%.100s'; it takes one of %s",
                option_name(id), text, words);
}

bool filter_is_device_type(const char *name)
{
    return strcasecmp(name, "gpu") == 0 || strcasecmp(name, "cpu") == 0;
}

static bool read_device(struct filter *filter, const struct cli_options *options,
                        struct failure *failure)
{
    const char *text = options->values[OPTION_DEVICE];
    if (!text)
        return true;
    size_t digits = strspn(text, "0123456789");
    if (!text[digits] && digits <= MAX_INDEX_DIGITS) {
        filter->has_device_index = true;
        filter->device_index = (uint32_t)strtoul(text, NULL, 10);
        return true;
    }
    if (options->given[OPTION_DATABASE])
        return fail(failure, INVALID_ARGUMENT,
                    "with --database, --device takes only an index, not '%.100s'", text);
    uint8_t uuid[UUID_BYTES];
    const char *hex = strncasecmp(text, "GPU-", 4) == 0 ? text + 4 : text;
    if (!filter_is_device_type(text) && text_parse_uuid_prefix(hex, uuid) <= 0)
        return fail(failure, INVALID_ARGUMENT,
                    "--device takes an index, a UUID or its start, gpu or cpu, not '%.100s'", text);
    filter->device_name = text;
    return true;
}

static bool read_limit(const char *text, uint64_t *limit, struct failure *failure)
{
    if (!text)
        return true;
    if (strcasecmp(text, "all") == 0) {
        *limit = FILTER_NO_LIMIT;
        return true;
    }
    if (number_parse_list(text, XPUD__TYPE__TYPE_U64, false, 1, limit, failure))
        return true;
    failure_prefix(failure, "--limit takes a whole number or all");
    return false;
}

bool filter_init(struct filter *filter, const struct cli_options *options, uint64_t default_limit,
                 struct failure *failure)
{
    *filter = (struct filter){
        .message = XPUD__JOB_FILTER__INIT,
        .limit = default_limit,
        .now_ns = (int64_t)unix_ns(),
    };
    if (options->given[OPTION_DATABASE] && options->given[OPTION_SOCKET])
        return fail(failure, INVALID_ARGUMENT, "give --database or --socket, not both");
    const bool running = options->given[OPTION_RUNNING] != NULL;
    if (running && options->given[OPTION_DATABASE])
        return fail(failure, INVALID_ARGUMENT,
                    "--running needs a daemon, since a database has only the jobs that have ended");
    Xpud__JobFilter *message = &filter->message;
    return read_period(filter, options, failure) && read_process(message, options, failure) &&
           read_text(options, OPTION_TENANT, &message->tenant, failure) &&
           read_text(options, OPTION_PROGRAM, &message->program, failure) &&
           read_kernel(filter, options, failure) &&
           read_text(options, OPTION_LABEL, &message->label, failure) &&
           read_word(options, OPTION_STATUS, running ? running_status_word : status_word,
                     &message->status, failure) &&
           read_word(options, OPTION_KIND, running ? running_kind_word : kind_word, &message->kind,
                     failure) &&
           read_min_duration(options->values[OPTION_MIN_DURATION], &message->min_duration_ns,
                             failure) &&
           read_device(filter, options, failure) &&
           read_limit(options->values[OPTION_LIMIT], &filter->limit, failure);
}
