#include "daemon/codegen/lower/library.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "daemon/codegen/ir/module.h"
#include "daemon/codegen/ir/spaces.h"
#include "daemon/codegen/ir/value.h"
#include "daemon/tools/tool.h"
#include "proto/base/prefix.h"
#include "proto/base/util.h"

#define FOLDER "share/xpud/library"
#define COMMON "common-"
#define MAX_FILES 64
#define MAX_PARAMETERS 16

struct library_file {
    struct span bitcode;  /* mapped */
    struct span names;    /* the part of it that holds the names of its symbols */
    LLVMModuleRef module; /* NULL until it is needed */
    struct origin *origin;
};

struct library {
    LLVMContextRef context;
    struct origin *origins;
    struct library_file files[MAX_FILES + 1];    /* ours, and then libclc once it is needed */
    struct library_file *by_cost[MAX_FILES + 1]; /* the same; see add_common_files */
    size_t own_count;
    size_t count;
};

/* How well a function's type suits a call. */
enum fit {
    FIT_NONE,
    FIT_WITH_CASTS,
    FIT_EXACT,
};

/* ---- Files ---- */

/*
 * After the magic number, bitcode is a row of blocks. A block's first word has its kind in bits 2
 * to 9, and its second word counts the words that follow. One kind holds all symbols' names.
 */
static struct span find_names(struct span bitcode)
{
    enum {
        STRING_TABLE_BLOCK = 23
    };
    struct span rest = bitcode;
    uint32_t header[2];
    span_take(&rest, sizeof(uint32_t));
    while (rest.size >= sizeof header) {
        memcpy(header, span_take(&rest, sizeof header).start, sizeof header);
        struct span block = span_take(&rest, header[1] * sizeof(uint32_t));
        if ((header[0] >> 2 & 0xff) == STRING_TABLE_BLOCK)
            return block;
    }
    return bitcode;
}

static bool add_file(struct library *library, const char *path, enum origin_kind kind,
                     struct failure *failure)
{
    struct stat info;
    void *bytes = MAP_FAILED;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && fstat(fd, &info) == 0)
        bytes = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    bool ok = bytes != MAP_FAILED || fail_errno(failure, "cannot read %s", path);
    close_fd(&fd);
    if (!ok)
        return false;
    struct span bitcode = span_of(bytes, (size_t)info.st_size);
    library->by_cost[library->count] = &library->files[library->count];
    library->files[library->count++] = (struct library_file){
        .bitcode = bitcode,
        .names = find_names(bitcode),
        .origin = &library->origins[kind],
    };
    return true;
}

static int is_bitcode(const struct dirent *entry)
{
    const char *ending = strrchr(entry->d_name, '.');
    return ending && strcmp(ending, ".bc") == 0;
}

/* Adds the folder's files whose names start with `start`. There must be one. */
static bool add_files(struct library *library, const char *folder, const char *start,
                      struct failure *failure)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_bitcode, alphasort);
    if (count < 0)
        return fail_errno(failure, "cannot read the built-in functions in %s", folder);
    size_t before = library->count;
    bool ok = true;
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", folder, entries[i]->d_name);
        if (ok && span_starts(span_of_text(entries[i]->d_name), start))
            ok = library->count < MAX_FILES
                     ? add_file(library, path, ORIGIN_LIBRARY, failure)
                     : fail(failure, SYSTEM, "%s has more than %d files", folder, MAX_FILES);
        free(entries[i]);
    }
    free(entries);
    return ok &&
           (library->count > before ||
            fail(failure, SYSTEM, "%s lacks the built-in functions of %s*.bc", folder, start));
}

static int smaller_first(const void *left, const void *right)
{
    size_t a = (*(struct library_file *const *)left)->bitcode.size;
    size_t b = (*(struct library_file *const *)right)->bitcode.size;
    return (a > b) - (a < b);
}

/*
 * A file holds the names of the functions that it calls too, so a search for `min` would parse all
 * the conversions. No two common files define one name, so it may try the small ones first.
 */
static bool add_common_files(struct library *library, const char *folder, struct failure *failure)
{
    size_t first = library->count;
    if (!add_files(library, folder, COMMON, failure))
        return false;
    qsort(library->by_cost + first, library->count - first, sizeof(struct library_file *),
          smaller_first);
    return true;
}

static bool add_libclc(struct library *library, struct failure *failure)
{
    char path[PATH_MAX];
    return library->count > library->own_count || (tool_find(TOOL_LIBCLC, path, failure) &&
                                                   add_file(library, path, ORIGIN_LIBCLC, failure));
}

struct library *library_open(LLVMContextRef context, const char *layer, struct origin *origins,
                             struct failure *failure)
{
    struct library *library = calloc(1, sizeof *library);
    if (!library) {
        fail_no_memory(failure);
        return NULL;
    }
    library->context = context;
    library->origins = origins;
    char folder[PATH_MAX];
    if (!prefix_path(FOLDER, folder, failure) || !add_files(library, folder, layer, failure) ||
        !add_common_files(library, folder, failure)) {
        library_close(library);
        return NULL;
    }
    library->own_count = library->count;
    return library;
}

void library_close(struct library *library)
{
    for (size_t i = 0; library && i < library->count; i++) {
        struct library_file *file = &library->files[i];
        if (file->module)
            LLVMDisposeModule(file->module);
        munmap((void *)file->bitcode.start, file->bitcode.size);
    }
    free(library);
}

/* Leaves `file->module` NULL if no symbol's name holds `part`. */
static bool parse_if_named(const struct library *library, struct library_file *file,
                           struct span part, struct failure *failure)
{
    if (file->module || !memmem(file->names.start, file->names.size, part.start, part.size))
        return true;
    file->module = ir_read_lazily(library->context, file->bitcode, failure);
    return file->module;
}

/* ---- Matching ---- */

static enum fit fit_of_value(LLVMTypeRef given, LLVMTypeRef taken)
{
    if (given == taken)
        return FIT_EXACT;
    return ir_is_pointer(given) && ir_is_pointer(taken) &&
                   LLVMGetPointerAddressSpace(taken) == LOWERED_SPACE_GENERIC
               ? FIT_WITH_CASTS
               : FIT_NONE;
}

static enum fit fit_of_function(struct origin *origin, LLVMValueRef function, LLVMTypeRef call)
{
    LLVMTypeRef type = origin_lower_type(origin, LLVMGlobalGetValueType(function));
    unsigned count = LLVMCountParamTypes(type);
    if (LLVMIsDeclaration(function) || LLVMGetLinkage(function) == LLVMInternalLinkage ||
        count != LLVMCountParamTypes(call) || count > MAX_PARAMETERS)
        return FIT_NONE;
    LLVMTypeRef given[MAX_PARAMETERS];
    LLVMTypeRef taken[MAX_PARAMETERS];
    LLVMGetParamTypes(call, given);
    LLVMGetParamTypes(type, taken);
    enum fit fit = fit_of_value(LLVMGetReturnType(call), LLVMGetReturnType(type));
    for (unsigned i = 0; i < count; i++) {
        enum fit of_parameter = fit_of_value(given[i], taken[i]);
        fit = MIN(fit, of_parameter);
    }
    return fit;
}

/* Takes a name that follows its length, as in "5fract", or else one letter. */
static struct span take_token(struct span *mangled)
{
    struct span rest = *mangled;
    struct span digits = span_take_while(&rest, char_is_digit);
    size_t length = 0;
    for (size_t i = 0; i < MIN(digits.size, 4); i++)
        length = 10 * length + (size_t)(digits.start[i] - '0');
    return span_take(mangled, digits.size ? digits.size + length : 1);
}

/*
 * Takes the next part of a mangled list of types that is no qualifier. A reference to an earlier
 * type loses its number, which depends on the qualifiers.
 */
static struct span take_type_part(struct span *mangled)
{
    for (;;) {
        if (span_skip(mangled, "U"))
            take_token(mangled);
        else if (!span_skip(mangled, "K") && !span_skip(mangled, "V") && !span_skip(mangled, "r"))
            break;
    }
    if (span_starts(*mangled, "Dv"))
        return span_take_field(mangled, "_");
    if (!span_starts(*mangled, "S"))
        return take_token(mangled);
    span_take_field(mangled, "_");
    return span_of_text("S");
}

static bool have_same_types(struct span first, struct span second)
{
    while (first.size && second.size) {
        struct span a = take_type_part(&first);
        struct span b = take_type_part(&second);
        if (a.size != b.size || memcmp(a.start, b.start, a.size) != 0)
            return false;
    }
    return first.size == second.size;
}

static LLVMValueRef find_by_name(const struct library_file *file, struct span name,
                                 LLVMTypeRef type)
{
    LLVMValueRef function = LLVMGetNamedFunction(file->module, name.start);
    return function && fit_of_function(file->origin, function, type) ? function : NULL;
}

/* The start of a mangled name that its overloads share, as in "_Z5fract". */
static struct span stem_of(struct span name)
{
    struct span rest = name;
    span_skip(&rest, "_Z");
    take_token(&rest);
    return span_take(&name, name.size - rest.size);
}

static LLVMValueRef find_overload(const struct library_file *file, struct span name,
                                  LLVMTypeRef type)
{
    struct span stem = span_take(&name, stem_of(name).size);
    LLVMValueRef best = NULL;
    enum fit best_fit = FIT_NONE;
    IR_FOR_EACH_FUNCTION (function, file->module) {
        struct span other = ir_name(function);
        if (span_take(&other, stem.size).size < stem.size ||
            memcmp(other.start - stem.size, stem.start, stem.size) != 0 ||
            !have_same_types(name, other))
            continue;
        enum fit fit = fit_of_function(file->origin, function, type);
        if (fit > best_fit) {
            best = function;
            best_fit = fit;
        }
    }
    return best;
}

/* Searches the files from `first` on, unless something has been found. */
static bool search(struct library *library, size_t first, bool exactly, struct span name,
                   LLVMTypeRef type, struct library_function *found, struct failure *failure)
{
    for (size_t i = first; !found->function && i < library->count; i++) {
        struct library_file *file = exactly ? library->by_cost[i] : &library->files[i];
        if (!parse_if_named(library, file, exactly ? name : stem_of(name), failure))
            return false;
        if (file->module)
            *found = (struct library_function){
                exactly ? find_by_name(file, name, type) : find_overload(file, name, type),
                file->origin,
            };
    }
    return true;
}

bool library_find(struct library *library, struct span name, LLVMTypeRef type,
                  struct library_function *found, struct failure *failure)
{
    *found = (struct library_function){0};
    if (!search(library, 0, true, name, type, found, failure))
        return false;
    if (found->function || span_starts(name, PRIMITIVE_PREFIX))
        return true;
    return add_libclc(library, failure) &&
           search(library, library->own_count, true, name, type, found, failure) &&
           (!span_starts(name, "_Z") || search(library, 0, false, name, type, found, failure));
}
