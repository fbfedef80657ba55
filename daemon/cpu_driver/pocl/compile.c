#include "daemon/cpu_driver/pocl/compile.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/code/buffer.h"
#include "daemon/code/spirv.h"
#include "daemon/cpu_driver/base/kernel_code.h"
#include "daemon/cpu_driver/pocl/builtins.h"
#include "daemon/cpu_driver/pocl/code_folder.h"
#include "daemon/cpu_driver/pocl/frame.h"
#include "daemon/cpu_driver/pocl/native.h"
#include "daemon/cpu_driver/pocl/pocl.h"
#include "daemon/cpu_driver/pocl/pocl_binary.h"
#include "daemon/cpu_driver/pocl/vector_calls.h"
#include "daemon/tools/tool.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

#define SPIR_OPTIONS "-x spir -spir-std=1.2"
#define FLUSH_OPTION "-cl-denorms-are-zero"

/* A module while PoCL has it. */
struct pocl_program {
    cl_program handle;
    char *names; /* of its kernels, each followed by a NUL */
    uint32_t kernel_count;
    char *log; /* the compiler's messages after a failure, or NULL */
};

static bool check_pocl(cl_int error, const char *action, struct failure *failure)
{
    if (error == CL_OUT_OF_HOST_MEMORY)
        return fail_no_memory(failure);
    return error == CL_SUCCESS ||
           fail(failure, BUILD_FAILED, "PoCL cannot %s: OpenCL error %d", action, error);
}

/* The specification's -ze-opt flags are hints or describe GPU addressing: none changes a result. */
static bool check_flags(const char *flags, struct failure *failure)
{
    static const char accepted[] = "-ze-opt-";
    for (flags += strspn(flags, " "); *flags; flags += strspn(flags, " ")) {
        size_t length = strcspn(flags, " ");
        if (strncmp(flags, accepted, strlen(accepted)) != 0)
            return fail(failure, BUILD_FAILED, "the build flag '%.*s' is not supported",
                        (int)length, flags);
        flags += length;
    }
    return true;
}

static bool check_spirv(const uint8_t *spirv, size_t size, struct failure *failure)
{
    uint32_t magic = 0;
    if (size >= SPIRV_HEADER_WORDS * sizeof magic && size % sizeof magic == 0)
        memcpy(&magic, spirv, sizeof magic);
    return magic == SpvMagicNumber || fail(failure, BUILD_FAILED, "the module is not SPIR-V");
}

static bool create_from_binary(struct pocl_program *program, const uint8_t *binary, size_t size,
                               struct failure *failure)
{
    cl_int error;
    program->handle = pocl.api->clCreateProgramWithBinary(pocl.context, 1, &pocl.device, &size,
                                                          &binary, NULL, &error);
    return check_pocl(error, "read the module", failure);
}

static void keep_log(struct pocl_program *program)
{
    size_t size = 0;
    pocl.api->clGetProgramBuildInfo(program->handle, pocl.device, CL_PROGRAM_BUILD_LOG, 0, NULL,
                                    &size);
    program->log = calloc(size + 1, 1);
    if (program->log)
        pocl.api->clGetProgramBuildInfo(program->handle, pocl.device, CL_PROGRAM_BUILD_LOG, size,
                                        program->log, NULL);
}

static bool build(struct pocl_program *program, const char *options, struct failure *failure)
{
    cl_int error = pocl.api->clBuildProgram(program->handle, 1, &pocl.device, options, NULL, NULL);
    if (error != CL_SUCCESS)
        keep_log(program);
    return check_pocl(error, "build the module", failure);
}

static bool read_flushing(const uint8_t *spirv, size_t size, bool *flushes, struct failure *failure)
{
    struct blob aligned;
    struct spirv module;
    bool ok = blob_copy(spirv, size, &aligned, failure) && spirv_open(&aligned, &module, failure);
    *flushes = ok && spirv_find_note(&module, NOTE_FLUSH_DENORMALS, NOTE_EVERY_KERNEL).size;
    blob_fini(&aligned);
    return ok;
}

static bool create_from_spirv(struct pocl_program *program, const uint8_t *spirv, size_t size,
                              struct failure *failure)
{
    cl_int error;
    program->handle = pocl.api->clCreateProgramWithIL(pocl.context, spirv, size, &error);
    return check_pocl(error, "read the module", failure);
}

static bool create_by_translating(struct pocl_program *program, const uint8_t *spirv, size_t size,
                                  struct failure *failure)
{
    /* The translator cannot read SPIR-V from "-". */
    const char *const argv[] = {TOOL_TRANSLATOR,   "-r", "--spirv-target-env=CL1.2", "-o", "-",
                                "/proc/self/fd/0", NULL};
    struct blob input;
    struct tool_call call = {.argv = argv, .input = &input};
    struct tool_result result = {0};
    bool created = builtins_replace(spirv, size, &input, failure) &&
                   tool_run(&call, &result, failure) &&
                   (!pocl.register_bytes ||
                    vector_calls_adapt(&result.output, pocl.register_bytes, failure)) &&
                   create_from_binary(program, result.output.data, result.output.size, failure);
    tool_result_fini(&result);
    blob_fini(&input);
    return created;
}

static bool get_info(const struct pocl_program *program, cl_program_info name, size_t size,
                     void *value, size_t *needed, struct failure *failure)
{
    cl_int error = pocl.api->clGetProgramInfo(program->handle, name, size, value, needed);
    return check_pocl(error, "describe the module", failure);
}

static bool check_name(const char *name, struct failure *failure)
{
    if (strlen(name) > MAX_KERNEL_NAME_BYTES)
        return fail(failure, BUILD_FAILED, "the kernel name '%.40s...' is longer than %d bytes",
                    name, MAX_KERNEL_NAME_BYTES);
    if (!name[0] || strpbrk(name, "/."))
        return fail(failure, BUILD_FAILED, "the kernel name '%s' is empty or holds '/' or '.'",
                    name);
    return true;
}

static bool read_names(struct pocl_program *program, struct failure *failure)
{
    size_t count = 0;
    size_t size = 0;
    if (!get_info(program, CL_PROGRAM_NUM_KERNELS, sizeof count, &count, NULL, failure))
        return false;
    if (count == 0)
        return true;
    if (!get_info(program, CL_PROGRAM_KERNEL_NAMES, 0, NULL, &size, failure))
        return false;
    program->names = calloc(size + 1, 1);
    if (!program->names)
        return fail_no_memory(failure);
    if (!get_info(program, CL_PROGRAM_KERNEL_NAMES, size, program->names, NULL, failure))
        return false;

    for (char *rest = program->names; rest; program->kernel_count++) {
        if (!check_name(strsep(&rest, ";"), failure))
            return false;
    }
    return program->kernel_count == count || fail(failure, BUILD_FAILED, "a kernel name holds ';'");
}

/* ---- From PoCL's binary to ours ---- */

/* Asking for the binary is what makes PoCL generate code, in a form that suits any group size. */
static bool generate_code(const struct pocl_program *program, struct blob *binary,
                          struct failure *failure)
{
    if (!get_info(program, CL_PROGRAM_BINARY_SIZES, sizeof binary->size, &binary->size, NULL,
                  failure))
        return false;
    if (binary->size == 0)
        return fail(failure, BUILD_FAILED, "PoCL made no binary of the module");
    binary->data = malloc(binary->size);
    if (!binary->data)
        return fail_no_memory(failure);
    return get_info(program, CL_PROGRAM_BINARIES, sizeof binary->data, &binary->data, NULL,
                    failure);
}

/* Counts 1 for a kernel that requires no group size. */
static bool count_required_items(const struct pocl_program *program, const char *name,
                                 uint64_t *items, struct failure *failure)
{
    size_t group[3] = {0};
    cl_int error;
    cl_kernel kernel = pocl.api->clCreateKernel(program->handle, name, &error);
    if (error == CL_SUCCESS) {
        error = pocl.api->clGetKernelWorkGroupInfo(
            kernel, pocl.device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof group, group, NULL);
        pocl.api->clReleaseKernel(kernel);
    }
    *items = MAX(group[0] * group[1] * group[2], 1);
    return check_pocl(error, "describe it", failure);
}

static bool check_frame(const struct pocl_program *program, const char *name, struct frame frame,
                        struct failure *failure)
{
    uint64_t fitting = frame_max_items(frame);
    if (fitting >= pocl.max_group_size)
        return true;
    struct short_text needed = text_bytes(frame_private_bytes(frame));
    struct short_text limit = text_bytes(GROUP_STACK_LIMIT_BYTES);
    if (fitting == 0)
        return fail(failure, BUILD_FAILED,
                    "a work-item needs %s of private memory, and the CPU device's limit is %s",
                    needed.text, limit.text);
    uint64_t required;
    if (!count_required_items(program, name, &required, failure))
        return false;
    return required <= fitting ||
           fail(failure, BUILD_FAILED,
                "it requires a work-group of %" PRIu64 " work-items with %s of private memory "
                "each, and the CPU device's limit is %s for a group",
                required, needed.text, limit.text);
}

struct measuring {
    const struct pocl_program *program;
    const char *name; /* of the next kernel */
    uint32_t count;
    struct buffer *frames;
};

static bool measure_kernel(void *data, const struct pocl_file *file, struct failure *failure)
{
    struct measuring *measuring = data;
    const char *name = measuring->name;
    if (!pocl_file_is_final_bitcode(file) || measuring->count == measuring->program->kernel_count ||
        !span_equals(file->kernel, name))
        return true;
    struct frame frame;
    if (!frame_measure(file->content, name, &frame, failure) ||
        !check_frame(measuring->program, name, frame, failure)) {
        failure_prefix(failure, "kernel %.1000s", name);
        return false;
    }
    buffer_add(measuring->frames, span_of(&frame, sizeof frame));
    measuring->name += strlen(name) + 1;
    measuring->count++;
    return true;
}

static bool add_frames(const struct pocl_program *program, struct span binary,
                       struct buffer *payload, struct failure *failure)
{
    struct measuring measuring = {program, program->names, 0, payload};
    return pocl_binary_visit(binary, measure_kernel, &measuring, failure) &&
           (measuring.count == program->kernel_count ||
            fail(failure, BUILD_FAILED, "PoCL generated no code for kernel %.1000s",
                 measuring.name));
}

static bool make_native(const struct pocl_program *program, bool flushes, struct blob *native,
                        struct failure *failure)
{
    struct payload_header header = {program->kernel_count, flushes};
    struct buffer payload = {0};
    struct blob binary = {0};
    struct blob stripped = {0};
    buffer_add(&payload, span_of(&header, sizeof header));
    bool ok = generate_code(program, &binary, failure) &&
              add_frames(program, span_of(binary.data, binary.size), &payload, failure) &&
              pocl_binary_strip(span_of(binary.data, binary.size), &stripped, failure);
    buffer_add(&payload, span_of(stripped.data, stripped.size));
    ok = ok && (!payload.failed || fail_no_memory(failure)) &&
         native_wrap(&payload.blob, native, failure);
    blob_fini(&stripped);
    blob_fini(&binary);
    buffer_fini(&payload);
    return ok;
}

/* ---- Compiling ---- */

/*
 * PoCL generates no code for a program that it has compiled before in this process, and expects the
 * files to be there still. The build's number makes each a program of its own.
 */
static bool compile(struct pocl_program *program, const uint8_t *spirv, size_t size,
                    struct blob *native, struct failure *failure)
{
    static atomic_uint build_count;
    bool flushes;
    if (!read_flushing(spirv, size, &flushes, failure))
        return false;
    bool takes_spirv = strstr(pocl.il_versions, "SPIR-V");
    char options[128];
    snprintf(options, sizeof options, "-DXPUD_BUILD=%u %s %s", atomic_fetch_add(&build_count, 1),
             takes_spirv ? "" : SPIR_OPTIONS, flushes ? FLUSH_OPTION : "");
    bool created = takes_spirv ? create_from_spirv(program, spirv, size, failure)
                               : create_by_translating(program, spirv, size, failure);
    return created && build(program, options, failure) && read_names(program, failure) &&
           make_native(program, flushes, native, failure);
}

bool compile_to_native(const uint8_t *spirv, size_t size, const char *flags, struct blob *native,
                       char **log, struct failure *failure)
{
    if (!check_flags(flags ? flags : "", failure) || !check_spirv(spirv, size, failure) ||
        !code_folder_hold(failure))
        return false;
    struct pocl_program program = {0};
    bool ok = compile(&program, spirv, size, native, failure);
    *log = program.log;
    if (program.handle)
        pocl.api->clReleaseProgram(program.handle);
    free(program.names);
    code_folder_release();
    return ok;
}
