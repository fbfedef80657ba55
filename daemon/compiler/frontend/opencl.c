#include "daemon/compiler/frontend/opencl.h"

#include "daemon/compiler/frontend/features.h"
#include "daemon/compiler/frontend/kernel_count.h"
#include "daemon/compiler/frontend/overlay.h"
#include "daemon/tools/tool.h"
#include "proto/base/util.h"
#include "proto/limits.h"

#define MAX_ERROR_BYTES 1000

/*
 * No pass runs. -O2 keeps clang from marking each function as not to be optimised, and makes it
 * give the body of a plain `inline` function, which kernels expect to be a definition.
 */
static const char *const front_end[] = {
    (TOOL_CLANG),
    "-cc1",
    "-triple=spir64",
#if LLVM_VERSION < 16
    "-no-opaque-pointers", /* this release's SPIR-V translator needs pointers to have types */
#endif
    "-O2",
    "-disable-llvm-passes",
    "-disable-llvm-verifier", /* the code generator verifies what it reads */
    "-disable-free",
    "-disable-lifetime-markers",
    "-Dasm=__asm__", /* NVIDIA's OpenCL has the keyword */
    "-cl-kernel-arg-info",
    "-finclude-default-header",
    "-nostdsysteminc",
    "-nobuiltininc",
    "-internal-isystem",
    OVERLAY_SYSTEM_FOLDER,
    "-include",
    OVERLAY_FEATURES_HEADER,
    "-ferror-limit",
    "20",
    "-o",
    "-",
    "-xcl",
};

/* "error: ..." alone, or after a line or column number. A quoted source line is neither. */
static bool is_error_line(struct span line)
{
    if (span_starts(line, "error: ") || span_starts(line, "fatal error: "))
        return true;
    struct span place = span_take_field(&line, ": ");
    return place.size && char_is_digit(place.start[place.size - 1]) &&
           (span_starts(line, "error: ") || span_starts(line, "fatal error: "));
}

static struct span first_error(const struct blob *log)
{
    for (struct span rest = span_of(log->data, log->size); rest.size;) {
        struct span line = span_take_field(&rest, "\n");
        if (is_error_line(line))
            return span_take(&line, MAX_ERROR_BYTES);
    }
    return span_of_text("");
}

static bool file_has(const Xpud__SourceFile *file, const char *text)
{
    return span_contains(span_of(file->content.data, file->content.len), text);
}

static bool source_has(const Xpud__ModuleSource *source, const char *text)
{
    for (size_t i = 0; i < source->n_headers; i++) {
        if (file_has(source->headers[i], text))
            return true;
    }
    return file_has(source->main, text);
}

/*
 * Clang can declare built-in functions on demand, which is faster than reading them all. But then
 * a source's own overload of one hides the others.
 */
static bool can_declare_on_demand(const Xpud__ModuleSource *source)
{
    return !source_has(source, "overloadable");
}

/* By C99's rules clang drops an `inline` kernel, and newer releases what is also `noinline`. */
static bool needs_gnu_inline(const Xpud__ModuleSource *source)
{
    return source_has(source, "inline kernel") || source_has(source, "inline __kernel") ||
           source_has(source, "kernel inline") ||
           (LLVM_VERSION > 15 && source_has(source, "noinline"));
}

static bool is_version_3(const struct build_options *options)
{
    return span_equals(span_of_text(options->standard), "-cl-std=CL3.0");
}

struct front_end_run {
    const struct build_options *options;
    struct waiting_tool *clang;
    struct overlay overlay;
    struct buffer features; /* the option of features.h */
    bool on_demand;
    bool gnu_inline;
    bool quiet;
    bool only_preprocesses;
};

static bool run_clang(const struct front_end_run *run, struct tool_result *result,
                      struct failure *failure)
{
    const struct build_options *options = run->options;
    const struct overlay *overlay = &run->overlay;
    const char *argv[LENGTH(front_end) + OPTIONS_LIMIT + 16];
    size_t count = 0;
    for (size_t i = 0; i < LENGTH(front_end); i++)
        argv[count++] = front_end[i];
    argv[count++] = buffer_span(&run->features).start;
    argv[count++] = run->only_preprocesses ? "-E" : "-emit-llvm-bc";
    argv[count++] = "-ivfsoverlay";
    argv[count++] = overlay->description;
    argv[count++] = options->standard;
    argv[count++] = options->version;
    for (size_t i = 0; i < options->count; i++)
        argv[count++] = options->words[i];
    if (run->on_demand)
        argv[count++] = "-fdeclare-opencl-builtins";
    else if (is_version_3(options)) /* opencl-c.h does not compile without these */
        argv[count++] = "-cl-ext=+__opencl_c_images,+__opencl_c_read_write_images";
    if (run->gnu_inline)
        argv[count++] = "-fgnu89-inline";
    if (run->quiet)
        argv[count++] = "-w";
    argv[count++] = overlay->main;
    argv[count] = NULL;
    const struct tool_call call = {.argv = argv, .folder = overlay->folder, .waiting = run->clang};
    return tool_run(&call, result, failure);
}

/*
 * On demand, clang declares none of Intel's sub-group functions, and no function whose macro
 * OVERLAY_FEATURES_HEADER has taken away. A call of one should fail only its kernel, and only on a
 * device that lacks it.
 */
static bool may_lack_declaration(const struct front_end_run *run, const struct blob *log)
{
    struct span error = first_error(log);
    bool may_be_optional = !span_starts(span_of_text(run->options->standard), "-cl-std=CL1") ||
                           span_contains(error, "sub_group");
    return run->on_demand && may_be_optional &&
           (span_contains(error, "undeclared") || span_contains(error, "no matching function"));
}

static bool run_front_end(struct build_context *build, struct front_end_run *run,
                          struct blob *bitcode, struct failure *failure)
{
    struct tool_result result;
    bool ok = run_clang(run, &result, failure);
    if (!ok && result.log.size == LIMIT_BUILD_LOG_BYTES && first_error(&result.log).size == 0) {
        /* Warnings filled the log before the error came. */
        run->quiet = true;
        tool_result_fini(&result);
        ok = run_clang(run, &result, failure);
    }
    if (!ok && may_lack_declaration(run, &result.log)) {
        run->on_demand = false;
        tool_result_fini(&result);
        ok = run_clang(run, &result, failure);
    }
    build_log(build, span_of(result.log.data, result.log.size));
    struct span error = first_error(&result.log);
    if (!ok && error.size)
        fail(failure, BUILD_FAILED, "%.*s", SPAN_ARGS(error));
    if (ok) {
        *bitcode = result.output;
        result.output = (struct blob){0};
    }
    tool_result_fini(&result);
    return ok;
}

/*
 * Preprocessing takes a small part of the time of compiling. Kernels that macros multiply are not
 * suspected here, and are refused when their signatures are read.
 */
static bool check_kernel_count(const Xpud__ModuleSource *source, struct front_end_run *run,
                               struct failure *failure)
{
    if (kernel_count_mentions(source) <= LIMIT_KERNELS)
        return true;
    struct tool_result result;
    struct failure ignored;
    run->only_preprocesses = true;
    bool too_many = run_clang(run, &result, &ignored) &&
                    kernel_count_definitions(span_of_blob(&result.output)) > LIMIT_KERNELS;
    run->only_preprocesses = false;
    tool_result_fini(&result);
    return !too_many ||
           fail(failure, LIMIT, "it has more than the limit of %d kernels", LIMIT_KERNELS);
}

/* A wrapper such as ccache might read the arguments itself, and they can be read only once. */
void opencl_preload(struct build_context *build)
{
    char folder[PATH_MAX];
    struct failure ignored;
    if (!overlay_clang_is_wrapper() && overlay_make_folder(build->scratch, 0, folder, &ignored))
        tool_start_waiting(TOOL_CLANG, folder, &build->clang);
}

bool opencl_compile(struct build_context *build, const Xpud__ModuleSource *source,
                    struct blob *bitcode, struct failure *failure)
{
    struct build_options options;
    struct front_end_run run = {
        .options = &options,
        .clang = &build->clang,
        .on_demand = can_declare_on_demand(source),
        .gnu_inline = needs_gnu_inline(source),
    };
    *bitcode = (struct blob){0};
    bool ok = options_parse(source->options, source->n_options, &options, failure);
    features_add_option(&build->device, &run.features);
    ok = ok && (!run.features.failed || fail_no_memory(failure)) &&
         overlay_create(build, source, &options, &run.overlay, failure) &&
         check_kernel_count(source, &run, failure) && run_front_end(build, &run, bitcode, failure);
    options_fini(&options);
    buffer_fini(&run.features);
    return ok;
}
