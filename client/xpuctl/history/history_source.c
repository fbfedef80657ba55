#include "client/xpuctl/history/history_source.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <xpud.h>

#include "client/link/link.h"
#include "client/xpuctl/base/library.h"
#include "client/xpuctl/base/query.h"
#include "daemon/history/reader/history.h"
#include "proto/base/message.h"
#include "proto/base/text.h"
#include "proto/base/util.h"
#include "proto/limits.h"

static bool add_device(Xpud__JobFilter *filter, uint32_t index, struct failure *failure)
{
    uint32_t *devices = reallocarray(filter->devices, filter->n_devices + 1, sizeof *devices);
    if (!devices)
        return fail_no_memory(failure);
    filter->devices = devices;
    devices[filter->n_devices++] = index;
    return true;
}

/* Adds the devices that a name matches. To a filter "gpu" is every GPU, not just the first. */
static bool add_matches(Xpud__JobFilter *filter, const xpud_connection *connection,
                        const char *name, struct failure *failure)
{
    uint32_t found;
    if (!library_ok(xpud_device_find(connection, name, &found), failure))
        return false;
    if (!filter_is_device_type(name))
        return add_device(filter, found, failure);
    for (uint32_t i = 0; i < xpud_device_count(connection); i++) {
        const xpud_device_info *info;
        if (!library_ok(xpud_device_get_info(connection, i, &info), failure))
            return false;
        if (strcasecmp(info->properties->device_type, name) == 0 && !add_device(filter, i, failure))
            return false;
    }
    return true;
}

static bool add_named_devices(struct history_source *source, const char *name,
                              struct failure *failure)
{
    xpud_connection *connection = NULL;
    bool ok = library_ok(xpud_connect(link_socket_path(source->link), &connection), failure) &&
              add_matches(&source->filter, connection, name, failure);
    xpud_disconnect(connection);
    return ok;
}

static struct link *open_link(const struct cli_options *options, struct failure *failure)
{
    struct failure cause;
    struct link *link = link_open(options->values[OPTION_SOCKET], &cause);
    if (link)
        return link;
    *failure = cause;
    if (cause.code == XPUD__CODE__NO_DAEMON && !options->given[OPTION_RUNNING])
        fail(failure, NO_DAEMON, "%.1900s; --database FILE reads the history with no daemon",
             cause.message);
    return NULL;
}

bool history_source_open(struct history_source *source, const struct cli_options *options,
                         const struct filter *filter, struct failure *failure)
{
    *source = (struct history_source){.filter = filter->message};
    if (options->values[OPTION_DATABASE])
        source->history = history_open(options->values[OPTION_DATABASE], failure);
    else
        source->link = open_link(options, failure);
    if (!source->history && !source->link)
        return false;
    if (filter->has_device_index)
        return add_device(&source->filter, filter->device_index, failure);
    return !filter->device_name || add_named_devices(source, filter->device_name, failure);
}

void history_source_close(struct history_source *source)
{
    if (source->link)
        link_close(source->link);
    if (source->history)
        history_close(source->history);
    free(source->filter.devices);
    *source = (struct history_source){0};
}

static Xpud__JobList *get_page(struct history_source *source, Xpud__ListJobs *query,
                               struct failure *failure)
{
    if (source->history)
        return history_list_jobs(source->history, query, failure);
    Xpud__Request request = XPUD__REQUEST__INIT;
    request.body_case = XPUD__REQUEST__BODY_LIST_JOBS;
    request.list_jobs = query;
    Xpud__Reply *reply = query_ask(source->link, &request, XPUD__REPLY__BODY_JOBS, failure);
    if (!reply)
        return NULL;
    Xpud__JobList *page = reply->jobs;
    reply->jobs = NULL;
    message_free(reply);
    return page;
}

bool history_source_list(struct history_source *source, uint64_t before_id, uint64_t limit,
                         history_source_page_fn *visit, void *data, struct failure *failure)
{
    Xpud__ListJobs query = XPUD__LIST_JOBS__INIT;
    query.filter = &source->filter;
    query.order = source->order;
    query.before_id = before_id;
    bool ok = true;
    while (ok && limit > 0) {
        query.limit = (uint32_t)MIN(limit, LIMIT_LISTED_JOBS);
        Xpud__JobList *page = get_page(source, &query, failure);
        if (!page)
            return false;
        /* A page's caveat also covers the newer pages that came before it. */
        if (page->caveat[0])
            text_copy(source->caveat, sizeof source->caveat, page->caveat);
        limit = page->n_jobs < query.limit ? 0 : limit - query.limit;
        if (page->n_jobs > 0) {
            query.before_id = page->jobs[page->n_jobs - 1]->id;
            query.before_value = page->last_value;
            ok = visit(data, page, failure);
        }
        message_free(page);
    }
    return ok;
}

Xpud__Profile *history_source_get_profile(struct history_source *source, Xpud__ProfileKey key,
                                          int64_t since_ns, int64_t until_ns,
                                          struct failure *failure)
{
    Xpud__JobFilter filter = source->filter;
    filter.since_ns = since_ns;
    filter.until_ns = until_ns;
    Xpud__GetProfile query = XPUD__GET_PROFILE__INIT;
    query.filter = &filter;
    query.key = key;
    if (source->history)
        return history_get_profile(source->history, &query, failure);

    Xpud__Request request = XPUD__REQUEST__INIT;
    request.body_case = XPUD__REQUEST__BODY_GET_PROFILE;
    request.get_profile = &query;
    Xpud__Reply *reply = query_ask(source->link, &request, XPUD__REPLY__BODY_PROFILE, failure);
    if (!reply)
        return NULL;
    Xpud__Profile *profile = reply->profile;
    reply->profile = NULL;
    message_free(reply);
    return profile;
}
