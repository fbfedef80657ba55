/* Lists of users and groups. Names are looked up once, when the file is read. */
#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/config/value.h"

/* The largest buffer for a lookup. It is large because a group's record lists all members. */
#define MAX_RECORD_BYTES (64U << 20)

/* Looks up a user or group with the given buffer. Returns 0 or an errno: ENOENT if unknown. */
static int look_up_in(char *buffer, size_t size, const char *name, bool is_group, uint32_t *id)
{
    if (is_group) {
        struct group record;
        struct group *found;
        int error = getgrnam_r(name, &record, buffer, size, &found);
        if (error || !found)
            return error ? error : ENOENT;
        *id = found->gr_gid;
        return 0;
    }
    struct passwd record;
    struct passwd *found;
    int error = getpwnam_r(name, &record, buffer, size, &found);
    if (error || !found)
        return error ? error : ENOENT;
    *id = found->pw_uid;
    return 0;
}

static bool look_up(const char *name, bool is_group, uint32_t *id, struct failure *failure)
{
    const char *kind = is_group ? "group" : "user";
    int error = ERANGE;
    for (size_t size = 4096; error == ERANGE && size <= MAX_RECORD_BYTES; size *= 4) {
        char *buffer = malloc(size);
        if (!buffer)
            return fail_no_memory(failure);
        error = look_up_in(buffer, size, name, is_group, id);
        free(buffer);
    }
    if (error == ENOENT || error == ESRCH)
        return fail(failure, INVALID_ARGUMENT, "there is no %s '%.300s'", kind, name);
    errno = error;
    return error == 0 || fail_errno(failure, "cannot look up the %s '%.300s'", kind, name);
}

static bool read_id(const char *text, bool is_group, uint32_t *id, struct failure *failure)
{
    if (!value_is_digits(text))
        return look_up(text, is_group, id, failure);
    /* A leading zero is refused because it suggests a thousands separator, as in "1,001". */
    if (!value_parse_number(text, id) || *id == UINT32_MAX || (text[0] == '0' && text[1]))
        return fail(failure, INVALID_ARGUMENT, "'%.100s' is not a valid %s", text,
                    is_group ? "gid" : "uid");
    return true;
}

bool user_set_read(struct user_set *set, char *text, struct failure *failure)
{
    size_t count;
    if (!value_count_items(text, &count, failure))
        return false;
    if (count == 0)
        return true;
    set->uids = calloc(count, sizeof *set->uids);
    set->gids = calloc(count, sizeof *set->gids);
    if (!set->uids || !set->gids)
        return fail_no_memory(failure);

    char *rest;
    for (const char *item = strtok_r(text, LIST_SEPARATORS, &rest); item;
         item = strtok_r(NULL, LIST_SEPARATORS, &rest)) {
        bool is_group = item[0] == '@';
        uint32_t id = 0;
        if (strcmp(item, "*") == 0)
            set->everyone = true;
        else if (!read_id(item + is_group, is_group, &id, failure))
            return false;
        else if (is_group)
            set->gids[set->gid_count++] = id;
        else
            set->uids[set->uid_count++] = id;
    }
    return true;
}

bool user_set_add_if_known(struct user_set *set, const char *name, struct failure *failure)
{
    uint32_t uid = 0;
    if (!look_up(name, false, &uid, failure))
        return failure->code != XPUD__CODE__OUT_OF_MEMORY;
    uid_t *uids = reallocarray(set->uids, set->uid_count + 1, sizeof *uids);
    if (!uids)
        return fail_no_memory(failure);
    set->uids = uids;
    set->uids[set->uid_count++] = uid;
    return true;
}

bool user_set_equals(const struct user_set *a, const struct user_set *b)
{
    return a->everyone == b->everyone && a->uid_count == b->uid_count &&
           a->gid_count == b->gid_count &&
           (!a->uid_count || memcmp(a->uids, b->uids, a->uid_count * sizeof *a->uids) == 0) &&
           (!a->gid_count || memcmp(a->gids, b->gids, a->gid_count * sizeof *a->gids) == 0);
}

void user_set_fini(struct user_set *set)
{
    free(set->uids);
    free(set->gids);
    *set = (struct user_set){0};
}

bool user_set_names(const struct user_set *set, uid_t uid)
{
    for (size_t i = 0; i < set->uid_count; i++) {
        if (set->uids[i] == uid)
            return true;
    }
    return false;
}

bool user_set_contains(const struct user_set *set, const struct credentials *who)
{
    if (set->everyone || user_set_names(set, who->uid))
        return true;
    for (size_t i = 0; i < set->gid_count; i++) {
        for (size_t j = 0; j < who->group_count; j++) {
            if (set->gids[i] == who->groups[j])
                return true;
        }
    }
    return false;
}
