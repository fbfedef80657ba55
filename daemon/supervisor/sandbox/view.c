#include "daemon/supervisor/sandbox/view.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "proto/base/util.h"

#define MAX_LINKS 40

struct view_entry {
    enum view_kind kind;
    bool is_folder;
    char *path;   /* absolute, and through no link */
    char *target; /* of a link; otherwise empty */
};

static void append(struct view *view, enum view_kind kind, bool is_folder, const char *path,
                   const char *target)
{
    /* The sandbox has its own of these, and the host's would give everything away. */
    if (!path[0] || strcmp(path, "/tmp") == 0 || strcmp(path, "/proc") == 0)
        return;
    for (size_t i = 0; i < view->count; i++) {
        if (strcmp(view->entries[i].path, path) == 0) {
            view->entries[i].kind = MAX(view->entries[i].kind, kind);
            return;
        }
    }
    struct view_entry *entries = reallocarray(view->entries, view->count + 1, sizeof *entries);
    if (entries)
        view->entries = entries;
    struct view_entry entry = {kind, is_folder, strdup(path), strdup(target)};
    if (entries && entry.path && entry.target) {
        entries[view->count++] = entry;
        return;
    }
    free(entry.path);
    free(entry.target);
    view->incomplete = true;
}

/* A path being resolved. */
struct walk {
    char done[PATH_MAX]; /* empty for the root */
    char rest[PATH_MAX];
    bool at_folder;
    int links;
};

static void step_back(struct walk *walk)
{
    char *slash = strrchr(walk->done, '/');
    if (slash)
        *slash = '\0';
}

static bool follow_link(struct walk *walk, struct view *way)
{
    char target[PATH_MAX];
    ssize_t length = readlink(walk->done, target, sizeof target - 1);
    if (length <= 0 || ++walk->links > MAX_LINKS)
        return false;
    target[length] = '\0';
    append(way, VIEW_LINK, false, walk->done, target);
    step_back(walk);
    if (target[0] == '/')
        walk->done[0] = '\0';
    char rest[PATH_MAX];
    memcpy(rest, walk->rest, sizeof rest);
    walk->at_folder = true;
    return snprintf(walk->rest, PATH_MAX, "%s/%s", target, rest) < PATH_MAX;
}

/* Resolves one name, and adds to `way` what the child needs to do the same. */
static bool step(struct walk *walk, struct view *way)
{
    char name[PATH_MAX];
    size_t length = strcspn(walk->rest, "/");
    snprintf(name, sizeof name, "%.*s", (int)length, walk->rest);
    const char *next = walk->rest + length + (walk->rest[length] == '/');
    memmove(walk->rest, next, strlen(next) + 1);
    if (!name[0] || strcmp(name, ".") == 0)
        return true;
    if (strcmp(name, "..") == 0) {
        append(way, VIEW_FOLDER, true, walk->done, "");
        step_back(walk);
        return walk->at_folder;
    }
    struct stat info;
    size_t used = strlen(walk->done);
    if ((size_t)snprintf(walk->done + used, PATH_MAX - used, "/%s", name) >= PATH_MAX - used ||
        lstat(walk->done, &info) != 0)
        return false;
    walk->at_folder = S_ISDIR(info.st_mode);
    return !S_ISLNK(info.st_mode) || follow_link(walk, way);
}

bool view_add(struct view *view, enum view_kind kind, const char *path)
{
    char base[PATH_MAX] = "";
    struct walk walk = {.at_folder = true};
    struct view way = {0};
    bool found = path[0] && (path[0] == '/' || getcwd(base, sizeof base)) &&
                 snprintf(walk.rest, PATH_MAX, "%s/%s", base, path) < PATH_MAX;
    while (found && walk.rest[0])
        found = step(&walk, &way);
    if (found && kind != VIEW_HIDDEN)
        view_add_view(view, &way);
    if (found)
        append(view, kind, walk.at_folder, walk.done, "");
    view_fini(&way);
    return found;
}

void view_add_matches(struct view *view, enum view_kind kind, const char *pattern)
{
    glob_t matches = {0};
    view->incomplete |= glob(pattern, 0, NULL, &matches) == GLOB_NOSPACE;
    for (size_t i = 0; i < matches.gl_pathc; i++)
        view_add(view, kind, matches.gl_pathv[i]);
    globfree(&matches);
}

void view_add_view(struct view *view, const struct view *other)
{
    view->incomplete |= other->incomplete;
    for (size_t i = 0; i < other->count; i++) {
        const struct view_entry *entry = &other->entries[i];
        append(view, entry->kind, entry->is_folder, entry->path, entry->target);
    }
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(((const struct view_entry *)left)->path,
                  ((const struct view_entry *)right)->path);
}

/* Whether the host's own file is there already, as part of a folder. The view is sorted. */
static bool is_seen(const struct view *view, size_t index)
{
    const char *path = view->entries[index].path;
    while (index-- > 0) {
        const struct view_entry *outer = &view->entries[index];
        size_t length = strlen(outer->path);
        if (outer->kind >= VIEW_READ && strncmp(path, outer->path, length) == 0 &&
            path[length] == '/')
            return outer->kind != VIEW_HIDDEN;
    }
    return false;
}

static void write_entry(const struct view_entry *entry, bool seen, struct sandbox_command *command)
{
    const char *path = entry->path;
    switch (entry->kind) {
    case VIEW_FOLDER:
        if (!seen)
            command_add(command, "--dir", path, NULL);
        break;
    case VIEW_LINK:
        if (!seen)
            command_add(command, "--symlink", entry->target, path, NULL);
        break;
    case VIEW_READ:
        if (!seen)
            command_add(command, "--ro-bind-try", path, path, NULL);
        break;
    case VIEW_HIDDEN:
        /* A device that is bound in this way cannot be opened. */
        if (seen && entry->is_folder)
            command_add(command, "--tmpfs", path, NULL);
        else if (seen)
            command_add(command, "--ro-bind", "/dev/null", path, NULL);
        break;
    case VIEW_DEVICE:
        command_add(command, "--dev-bind-try", path, path, NULL);
        break;
    case VIEW_WRITE:
        command_add(command, "--bind-try", path, path, NULL);
        break;
    }
}

void view_write(struct view *view, struct sandbox_command *command)
{
    command->incomplete |= view->incomplete;
    if (view->count == 0)
        return;
    /* A folder then comes before all that is in it. */
    qsort(view->entries, view->count, sizeof *view->entries, compare_paths);
    for (size_t i = 0; i < view->count; i++)
        write_entry(&view->entries[i], is_seen(view, i), command);
    for (size_t i = 0; i < view->count; i++) {
        const struct view_entry *entry = &view->entries[i];
        if (entry->kind == VIEW_HIDDEN && entry->is_folder && is_seen(view, i))
            command_add(command, "--remount-ro", entry->path, NULL);
    }
}

void view_fini(struct view *view)
{
    for (size_t i = 0; i < view->count; i++) {
        free(view->entries[i].path);
        free(view->entries[i].target);
    }
    free(view->entries);
    *view = (struct view){0};
}
