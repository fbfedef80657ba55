/*
 * Follows #include lines and __has_include tests. Files are scanned in the order in which they are
 * found, and a name that macros build is tried with every value that any file or option gives them.
 * That may read a header that the compiler will not ask for, but misses none for want of evaluating
 * a condition. So the compiler needs no second request, and never tells the client what to read.
 */
#include "client/source/source_headers.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "client/source/source_expand.h"
#include "client/source/source_text.h"
#include "proto/base/standard_fds.h"
#include "proto/base/util.h"

/* A directive that defines a macro, or whose meaning depends on macros. */
struct macro_line {
    const struct source_file *file; /* NULL for a definition, which means the same in any file */
    struct directive directive;
    struct macro_line *next_use;
};

struct header_search {
    struct source_files *set;
    const struct source_options *options;
    struct macro_table macros;
    void *lines;             /* each distinct struct macro_line, for tsearch */
    struct macro_line *uses; /* those that are no definitions, in order */
    struct macro_line **end_of_uses;
    const struct source_file *includer; /* the file that has the directive at hand */
};

/* ---- Paths ---- */

static size_t folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash - path) + 1 : 0;
}

/* Removes "." and resolves ".." by text alone. `normal` is never longer than `path`. */
static void normalize_path(const char *path, char *normal)
{
    char *out = normal;
    if (*path == '/')
        *out++ = '/';
    const char *start = out;
    size_t depth = 0; /* how many names are in `normal` for a ".." to remove */
    for (path += strspn(path, "/"); *path; path += strspn(path, "/")) {
        size_t length = strcspn(path, "/");
        bool is_parent = length == 2 && path[0] == '.' && path[1] == '.';
        if (is_parent && depth > 0) {
            depth--;
            while (out > start && *--out != '/')
                continue;
        } else if (length > 1 || path[0] != '.') {
            depth += is_parent ? 0 : 1;
            if (out > start)
                *out++ = '/';
            out = mempcpy(out, path, length);
        }
        path += length;
    }
    *out = '\0';
}

/* ---- The set ---- */

static void file_free(struct source_file *file)
{
    free(file->path);
    free(file->normal_path);
    blob_fini(&file->content);
    free(file->lines);
    free(file);
}

static struct source_file *file_add(struct source_files *set, const char *path,
                                    struct failure *failure)
{
    if (set->count == LENGTH(set->files)) {
        fail(failure, LIMIT, "it includes more than the limit of %d headers", LIMIT_HEADERS);
        return NULL;
    }
    struct source_file *file = calloc(1, sizeof *file);
    if (file) {
        set->files[set->count++] = file;
        file->path = strdup(path);
        file->normal_path = malloc(strlen(path) + 1);
    }
    if (!file || !file->path || !file->normal_path) {
        fail_no_memory(failure);
        return NULL;
    }
    normalize_path(path, file->normal_path);
    return file;
}

/*
 * Finds a file by its normalized path. The compiler also resolves ".." by text alone, so a/../x.h
 * and b/../x.h are the same header.
 */
static const struct source_file *find_known(const struct source_files *set, const char *path)
{
    char normal[PATH_MAX];
    normalize_path(path, normal);
    for (size_t i = 0; i < set->count; i++) {
        if (strcmp(set->files[i]->normal_path, normal) == 0)
            return set->files[i];
    }
    return NULL;
}

static bool check_same_file(const struct source_file *known, const char *path,
                            const struct stat *info, struct failure *failure)
{
    if (!known->inode || (known->inode == info->st_ino && known->device == info->st_dev))
        return true;
    return fail(failure, UNSUPPORTED,
                "%s and %s differ only through a symbolic link, which the compiler does not see; "
                "include one of them by its real path",
                known->path, path);
}

/* Detects an include cycle by inode, because a link to a folder gives one file endless paths. */
static bool includes_itself(const struct source_file *file)
{
    for (const struct source_file *above = file->includer; above; above = above->includer) {
        if (above->inode == file->inode && above->device == file->device)
            return true;
    }
    return false;
}

static bool file_prepare(struct source_files *set, struct source_file *file,
                         struct failure *failure)
{
    if (!source_text_decode(&file->content, failure))
        return false;
    set->total_bytes += file->content.size;
    if (set->total_bytes > LIMIT_MODULE_BYTES)
        return fail(failure, LIMIT, "the source and its headers are over the limit of %u bytes",
                    LIMIT_MODULE_BYTES);
    if (includes_itself(file))
        return true;
    file->lines = source_scan_join_lines((const char *)file->content.data);
    return file->lines || fail_no_memory(failure);
}

static bool file_set_text(struct source_file *file, const char *text, struct failure *failure)
{
    file->content = (struct blob){.data = (uint8_t *)strdup(text), .size = strlen(text)};
    return file->content.data || fail_no_memory(failure);
}

static bool file_load(struct source_files *set, struct source_file *file, struct failure *failure)
{
    int fd = fd_move_above_standard(open(file->path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
    /* Only the compiler knows whether this header is needed, so it is left to complain. */
    if (fd < 0 && errno == EACCES)
        return file_set_text(file, "#error cannot read this header: permission denied\n", failure);
    if (fd < 0)
        return fail_errno(failure, "cannot open it");
    bool ok = file_read_fd(fd, LIMIT_MODULE_BYTES, &file->content, failure);
    close(fd);
    return ok && file_prepare(set, file, failure);
}

/* ---- Looking for a header ---- */

static bool path_in_memory(const char *name, size_t length, char path[PATH_MAX])
{
    const char *folder = name[0] == '/' ? "" : SOURCE_MEMORY_FOLDER "/";
    return length < PATH_MAX &&
           snprintf(path, PATH_MAX, "%s%.*s", folder, (int)length, name) < PATH_MAX;
}

static bool is_in_memory(const struct source_files *set, const struct header_name *name)
{
    char path[PATH_MAX];
    const struct source_file *known =
        path_in_memory(name->text, name->length, path) ? find_known(set, path) : NULL;
    return known && known->in_memory;
}

static bool try_path(struct source_files *set, const struct source_file *includer, const char *path,
                     bool *found, struct failure *failure)
{
    struct stat info;
    const struct source_file *known = find_known(set, path);
    *found = known && known->in_memory;
    if (*found)
        return true;
    *found = stat(path, &info) == 0 && S_ISREG(info.st_mode);
    if (!*found)
        return true;
    if (known)
        return check_same_file(known, path, &info, failure);
    struct source_file *file = file_add(set, path, failure);
    if (!file)
        return false;
    file->includer = includer;
    file->device = info.st_dev;
    file->inode = info.st_ino;
    if (file_load(set, file, failure))
        return true;
    failure_prefix(failure, "%s", path);
    return false;
}

/*
 * Handles an include with backslashes, such as sub\x.h, which the compiler takes for a file name
 * with no folder. Adds a one-line file of that name that includes sub/x.h, so that the header's own
 * includes are still looked for in sub/.
 */
static bool try_windows_path(struct source_files *set, const struct source_file *includer,
                             const char *path, size_t name_start, bool *found,
                             struct failure *failure)
{
    const char *backslash = strchr(path + name_start, '\\');
    if (!backslash)
        return true;
    char converted[PATH_MAX];
    snprintf(converted, sizeof converted, "%s", path);
    for (char *at = converted + name_start; (at = strchr(at, '\\'));)
        *at = '/';
    if (!try_path(set, includer, converted, found, failure))
        return false;
    if (!*found || find_known(set, path))
        return true;

    char line[4 * PATH_MAX];
    char *out = stpcpy(line, "#include \"");
    for (const char *at = backslash; (at = strchr(at + 1, '/'));)
        out = stpcpy(out, "../");
    size_t common = (size_t)(backslash - path);
    while (common > 0 && path[common - 1] != '/')
        common--;
    stpcpy(stpcpy(out, converted + common), "\"\n");
    struct source_file *file = file_add(set, path, failure);
    return file && file_set_text(file, line, failure);
}

static bool try_folder(struct source_files *set, const struct source_file *includer,
                       const char *folder, size_t length, const struct header_name *name,
                       bool *found, struct failure *failure)
{
    char path[PATH_MAX];
    if (name->text[0] == '/')
        length = 0;
    if (length + 1 + name->length >= sizeof path)
        return true;
    char *out = mempcpy(path, folder, length);
    if (length > 0 && folder[length - 1] != '/')
        *out++ = '/';
    memcpy(out, name->text, name->length);
    out[name->length] = '\0';
    return try_path(set, includer, path, found, failure) &&
           (*found || try_windows_path(set, includer, path, (size_t)(out - path), found, failure));
}

/*
 * Looks for a header where a compiler would. A <name> is finally looked for beside its includer
 * too, so that the compiler can advise the user to write it in quotes. Where #include_next resumes
 * depends on how its file was found, so for that every folder's header is taken.
 */
static bool find_header(void *data, const struct header_name *name, struct failure *failure)
{
    struct header_search *search = data;
    struct source_files *set = search->set;
    const struct source_file *includer = search->includer;
    size_t beside = folder_length(includer->path);
    bool found = false;
    if (name->length == 0 || (!name->is_next && is_in_memory(set, name)))
        return true;
    if (name->is_quoted &&
        !try_folder(set, includer, includer->path, beside, name, &found, failure))
        return false;

    size_t cursor = 0;
    const char *folder;
    while ((!found || name->is_next) &&
           (folder = source_options_next(search->options, 'I', &cursor))) {
        if (!try_folder(set, includer, folder, strlen(folder), name, &found, failure))
            return false;
    }
    return found || name->is_quoted ||
           try_folder(set, includer, includer->path, beside, name, &found, failure);
}

/* ---- Directives ---- */

static int compare_lines(const void *left, const void *right)
{
    const struct macro_line *a = left;
    const struct macro_line *b = right;
    if (a->file != b->file)
        return (uintptr_t)a->file < (uintptr_t)b->file ? -1 : 1;
    if (a->directive.kind != b->directive.kind)
        return a->directive.kind < b->directive.kind ? -1 : 1;
    if (a->directive.length != b->directive.length)
        return a->directive.length < b->directive.length ? -1 : 1;
    return memcmp(a->directive.operands, b->directive.operands, a->directive.length);
}

/* A line that comes again is skipped, or repeated lines would multiply the ways to expand. */
static bool add_line(struct header_search *search, struct directive directive,
                     struct failure *failure)
{
    bool defines = directive.kind == DIRECTIVE_DEFINE;
    struct macro_line *line = malloc(sizeof *line);
    if (!line)
        return fail_no_memory(failure);
    *line = (struct macro_line){defines ? NULL : search->includer, directive, NULL};
    struct macro_line **found = tsearch(line, &search->lines, compare_lines);
    if (!found || *found != line) {
        free(line);
        return found || fail_no_memory(failure);
    }
    if (defines)
        return macro_table_define(&search->macros, directive.operands, failure);
    *search->end_of_uses = line;
    search->end_of_uses = &line->next_use;
    return true;
}

static bool take_directive(struct header_search *search, struct directive directive,
                           struct failure *failure)
{
    if (directive.kind == DIRECTIVE_UNDEF)
        return macro_table_undefine(&search->macros, directive.operands, failure);
    const char *cursor = directive.operands;
    struct token first = source_scan_header_name(&cursor);
    if (directive.kind == DIRECTIVE_CONDITION || first.kind == TOKEN_NAME)
        return add_line(search, directive, failure);
    if (directive.kind == DIRECTIVE_DEFINE ||
        (first.kind != TOKEN_QUOTED && first.kind != TOKEN_ANGLED))
        return true;
    const struct header_name name = {first.text + 1, first.length - 2, first.kind == TOKEN_QUOTED,
                                     directive.kind == DIRECTIVE_INCLUDE_NEXT};
    return find_header(search, &name, failure);
}

static bool scan_file(struct header_search *search, const struct source_file *file,
                      struct failure *failure)
{
    struct directive directive;
    const char *cursor = file->lines;
    search->includer = file;
    while (cursor && source_scan_next_directive(&cursor, &directive)) {
        if (!take_directive(search, directive, failure))
            return false;
    }
    return true;
}

/* Finds the headers that `use` and the later uses name. */
static bool follow_uses(struct header_search *search, const struct macro_line *use,
                        struct failure *failure)
{
    for (; use; use = use->next_use) {
        search->includer = use->file;
        if (!source_expand(&search->macros, use->directive, use->file->path, find_header, search,
                           failure))
            return false;
    }
    return true;
}

static bool search_run(struct header_search *search, struct failure *failure)
{
    if (!macro_table_add_options(&search->macros, search->options, failure))
        return false;
    for (size_t scanned = 0; scanned < search->set->count;) {
        struct macro_line **new_uses = search->end_of_uses;
        while (scanned < search->set->count) {
            if (!scan_file(search, search->set->files[scanned++], failure))
                return false;
        }
        bool has_changed = macro_table_take_change(&search->macros);
        if (!follow_uses(search, has_changed ? search->uses : *new_uses, failure))
            return false;
    }
    return true;
}

bool source_files_init(struct source_files *set, const char *path, struct blob *content,
                       struct failure *failure)
{
    *set = (struct source_files){0};
    struct source_file *source = file_add(set, path, failure);
    if (!source) {
        blob_fini(content);
        return false;
    }
    source->content = *content;
    *content = (struct blob){0};
    return file_prepare(set, source, failure);
}

bool source_copy_content(const xpud_source *source, struct blob *content, struct failure *failure)
{
    if (source->size > LIMIT_MODULE_BYTES)
        return fail(failure, LIMIT, "it is larger than the limit of %u bytes", LIMIT_MODULE_BYTES);
    *content = (struct blob){.data = calloc(source->size + 1, 1), .size = source->size};
    if (!content->data)
        return fail_no_memory(failure);
    if (source->size > 0)
        memcpy(content->data, source->data, source->size);
    return true;
}

bool source_files_add_headers(struct source_files *set, const xpud_source *headers, size_t count,
                              struct failure *failure)
{
    for (size_t i = 0; i < count; i++) {
        const char *name = headers[i].name;
        char path[PATH_MAX];
        if (!name || !name[0] || !path_in_memory(name, strlen(name), path))
            return fail(failure, INVALID_ARGUMENT, "the name of header %zu is empty or too long",
                        i + 1);
        if (find_known(set, path))
            continue;
        struct source_file *file = file_add(set, path, failure);
        if (!file || !source_copy_content(&headers[i], &file->content, failure) ||
            !file_prepare(set, file, failure)) {
            failure_prefix(failure, "%s", name);
            return false;
        }
        file->in_memory = true;
    }
    return true;
}

bool source_files_search(struct source_files *set, const struct source_options *options,
                         struct failure *failure)
{
    struct header_search search = {.set = set, .options = options, .end_of_uses = &search.uses};
    bool ok = search_run(&search, failure);
    macro_table_fini(&search.macros);
    tdestroy(search.lines, free);
    return ok;
}

void source_files_fini(struct source_files *set)
{
    while (set->count > 0)
        file_free(set->files[--set->count]);
}
