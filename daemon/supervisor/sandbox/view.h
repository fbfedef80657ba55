/*
 * The files that a confined child sees. Each keeps the path that it has on the host, with the
 * symbolic links that lead to it, so that paths in arguments and in the environment hold inside.
 */
#pragma once

#include "daemon/supervisor/sandbox/command.h"

/* Where two entries name one path, the kind that is later in this list wins. */
enum view_kind {
    VIEW_FOLDER, /* an empty one */
    VIEW_LINK,
    VIEW_READ,
    VIEW_HIDDEN, /* left out of a folder that is seen */
    VIEW_DEVICE,
    VIEW_WRITE,
};

/* Starts zeroed. Running out of memory is remembered, and reported by view_write. */
struct view {
    struct view_entry *entries;
    size_t count;
    bool incomplete;
};

/* Adds a path, or returns false if it does not exist. A relative path starts at our folder. */
bool view_add(struct view *view, enum view_kind kind, const char *path);

void view_add_matches(struct view *view, enum view_kind kind, const char *pattern);
void view_add_view(struct view *view, const struct view *other);

/* Appends the bubblewrap options that give a child this view. */
void view_write(struct view *view, struct sandbox_command *command);

void view_fini(struct view *view);
