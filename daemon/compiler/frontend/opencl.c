#include "daemon/compiler/frontend/opencl.h"

#include "daemon/code/spirv_writer.h"
#include "daemon/compiler/frontend/overlay.h"
#include "daemon/tools/tool.h"
#include "proto/base/util.h"
#include "proto/limits.h"

#define MAX_ERROR_BYTES 1000

/* Only what every device has, so that a source's #ifdef chooses code that runs everywhere. */
static const char extensions[] =
    "-cl-ext=-all,+cl_khr_fp64,+__opencl_c_fp64,+__opencl_c_int64,+cl_khr_fp16,"
    "+__opencl_c_program_scope_global_variables,"
    "+cl_khr_byte_addressable_store,+cl_khr_int64_base_atomics,+cl_khr_int64_extended_atomics,"
    "+cl_khr_global_int32_base_atomics,+cl_khr_global_int32_extended_atomics,"
    "+cl_khr_local_int32_base_atomics,+cl_khr_local_int32_extended_atomics";

/* -O2 only keeps clang from marking each function as not to be optimised. */
static const char *const front_end[] = {
    TOOL_CLANG,
    "-cc1",
    "-triple=spir64",
    "-no-opaque-pointers",
    "-emit-llvm",
    "-O2",
    "-disable-llvm-passes",
    "-disable-lifetime-markers",
    "-fgnu89-inline",      /* kernels expect a plain `inline` function to be a definition */
    "-fno-gnu-inline-asm", /* an error with a line number, where the translator would crash */
    "-cl-kernel-arg-info",
    "-finclude-default-header",
    "-nostdsysteminc",
    "-nobuiltininc",
    "-internal-isystem",
    OVERLAY_SYSTEM_FOLDER,
    "-include",
    OVERLAY_FEATURES_HEADER,
    extensions,
    "-U__IMAGE_SUPPORT__",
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

static bool has_overloads(const Xpud__SourceFile *file)
{
    return span_contains(span_of(file->content.data, file->content.len), "overloadable");
}

/*
 * Clang can declare built-in functions on demand, which is faster than reading them all. But then
 * a source's own overload of one hides the others.
 */
static bool can_declare_on_demand(const Xpud__ModuleSource *source)
{
    for (size_t i = 0; i < source->n_headers; i++) {
        if (has_overloads(source->headers[i]))
            return false;
    }
    return !has_overloads(source->main);
}

static bool is_version_3(const struct build_options *options)
{
    return span_equals(span_of_text(options->standard), "-cl-std=CL3.0");
}

struct front_end_run {
    const struct build_options *options;
    struct overlay overlay;
    bool on_demand;
    bool quiet;
};

static bool run_clang(const struct front_end_run *run, struct tool_result *result,
                      struct failure *failure)
{
    const struct build_options *options = run->options;
    const struct overlay *overlay = &run->overlay;
    const char *argv[LENGTH(front_end) + OPTIONS_LIMIT + 8];
    size_t count = 0;
    for (size_t i = 0; i < LENGTH(front_end); i++)
        argv[count++] = front_end[i];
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
    if (run->quiet)
        argv[count++] = "-w";
    argv[count++] = overlay->main;
    argv[count] = NULL;
    return tool_run(&(struct tool_call){.argv = argv, .folder = overlay->folder}, result, failure);
}

/* On demand, clang declares no function whose macro OVERLAY_FEATURES_HEADER has taken away. */
static bool may_lack_declaration(const struct front_end_run *run, const struct blob *log)
{
    struct span error = first_error(log);
    return run->on_demand && is_version_3(run->options) &&
           (span_contains(error, "undeclared") || span_contains(error, "no matching function"));
}

static bool compile_to_ir(struct build_context *build, struct front_end_run *run, struct blob *ir,
                          struct failure *failure)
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
    *ir = result.output;
    result.output = (struct blob){0};
    tool_result_fini(&result);
    return ok;
}

static bool translate(struct build_context *build, const struct blob *ir, struct blob *spirv,
                      struct failure *failure)
{
    static const char *const assemble[] = {
        TOOL_CLANG,
        "-cc1",
        "-triple=spir64",
        "-no-opaque-pointers",
        "-disable-llvm-passes",
        "-emit-llvm-bc",
        "-o",
        "-",
        "-xir",
        "-",
        NULL,
    };
    /* The extension keeps "signed arithmetic does not wrap", on which fast loops depend. */
    static const char *const translator[] = {
        TOOL_TRANSLATOR,
        "--spirv-max-version=1.2",
        "--spirv-ext=+SPV_KHR_no_integer_wrap_decoration",
        "--preserve-ocl-kernel-arg-type-metadata-through-string",
        "-o=-",
        NULL,
    };
    const char *purpose = "cannot translate it to SPIR-V";
    struct blob bitcode;
    bool ok = build_step(build, purpose, assemble, ir, &bitcode, failure) &&
              build_step(build, purpose, translator, &bitcode, spirv, failure);
    blob_fini(&bitcode);
    return ok;
}

bool opencl_compile(struct build_context *build, const Xpud__ModuleSource *source,
                    const struct build_options *options, enum linkage linkage, struct blob *spirv,
                    struct failure *failure)
{
    struct front_end_run run = {.options = options, .on_demand = can_declare_on_demand(source)};
    struct blob ir = {0};
    struct blob edited = {0};
    struct blob notes = {0};
    /* An object may be linked with others that need their denormal numbers. */
    bool flushes = options->flushes_denormals && linkage == LINKAGE_WHOLE;
    bool ok = overlay_create(build->scratch, source, options, &run.overlay, failure) &&
              compile_to_ir(build, &run, &ir, failure) &&
              opencl_ir_prepare(span_of(ir.data, ir.size), linkage, &edited, failure) &&
              opencl_ir_take_notes(span_of(ir.data, ir.size), flushes, &notes, failure) &&
              translate(build, &edited, spirv, failure) &&
              spirv_add_notes(spirv, span_of(notes.data, notes.size), failure);
    blob_fini(&ir);
    blob_fini(&edited);
    blob_fini(&notes);
    return ok;
}
