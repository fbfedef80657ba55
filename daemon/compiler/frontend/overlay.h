/*
 * The only files that clang can see while it reads a source: a virtual file system in which each
 * file of the message is at the path that the client gave. Their contents lie in the temporary
 * folder under numbers, so no path of the client's ever reaches the real file system.
 */
#pragma once

#include "daemon/compiler/base/build.h"
#include "daemon/compiler/frontend/options.h"

/* The virtual folder of clang's own headers, which declare what OpenCL C has built in. */
#define OVERLAY_SYSTEM_FOLDER "/<built-in>"

/* The header of features.h, which is included after them. */
#define OVERLAY_FEATURES_HEADER "/<built-in>/xpud-features.h"

struct overlay {
    char description[PATH_MAX]; /* for -ivfsoverlay */
    char folder[PATH_MAX];      /* where clang runs: relative paths start here */
    char main[PATH_MAX];        /* the source's name on clang's command line */
};

/* Whether clang is missing, or is a program that does not lie with clang's own headers. */
bool overlay_clang_is_wrapper(void);

/* Makes the folder where clang runs for a source whose paths climb `climb` folders. */
bool overlay_make_folder(const struct scratch *scratch, size_t climb, char folder[PATH_MAX],
                         struct failure *failure);

bool overlay_create(const struct build_context *build, const Xpud__ModuleSource *source,
                    const struct build_options *options, struct overlay *overlay,
                    struct failure *failure);
