#include "tests/unit/codegen/program.h"

#include <llvm-c/ExecutionEngine.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/Support.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/codegen/ir/module.h"
#include "daemon/codegen/ir/value.h"
#include "daemon/compiler/base/signature.h"
#include "daemon/tools/tool.h"
#include "proto/base/util.h"

#define MAX_PRINTED_VALUES 32

/* ---- Bitcode ---- */

bool program_have_tools(const char *tests)
{
    struct failure failure;
    char path[PATH_MAX];
    bool found = tool_find(TOOL_CLANG, path, &failure) &&
                 tool_find(TOOL_TRANSLATOR, path, &failure) &&
                 tool_find(TOOL_LIBCLC, path, &failure);
    if (!found)
        test_skip(tests, failure.message);
    return found;
}

static const char clang[] = TOOL_CLANG;
static const char translator[] = TOOL_TRANSLATOR;

static struct blob run_tool(const char *const *argv, const struct blob *input)
{
    struct failure failure;
    struct tool_result result;
    bool ok = tool_run(&(struct tool_call){.argv = argv, .input = input}, &result, &failure);
    ck_assert_msg(ok, "%s: %.1000s", failure.message,
                  result.log.data ? (char *)result.log.data : "");
    blob_fini(&result.log);
    return result.output;
}

struct blob bitcode_from_source(const char *source, const char *option)
{
    const char *const argv[] = {
        clang,
        "-target",
        "spir64",
        "-cl-std=CL2.0",
        "-cl-kernel-arg-info",
        "-O2",
        "-Xclang",
        "-disable-llvm-passes",
        "-w",
        "-emit-llvm",
        "-c",
        "-o",
        "-",
        "-xcl",
        "-",
        option,
        NULL,
    };
    return run_tool(argv, &(struct blob){(uint8_t *)source, strlen(source)});
}

struct blob bitcode_from_ir(const char *text)
{
    struct failure failure;
    LLVMContextRef context = ir_context_new(IR_POINTERS_OPAQUE, &failure);
    LLVMMemoryBufferRef bytes = LLVMCreateMemoryBufferWithMemoryRangeCopy(text, strlen(text), "");
    LLVMModuleRef module;
    char *message = NULL;
    ck_assert_msg(!LLVMParseIRInContext(context, bytes, &module, &message), "%s", message);
    if (!LLVMGetTarget(module)[0])
        LLVMSetTarget(module, "spir64");
    LLVMSetDataLayout(module, "e-i64:64");
    struct blob bitcode;
    assert_succeeds(ir_write(module, &bitcode, &failure));
    ir_context_free(context);
    return bitcode;
}

struct blob bitcode_through_spirv(struct blob bitcode, enum codegen_linkage linkage)
{
    struct failure failure;
    struct blob prepared;
    struct blob notes;
    assert_succeeds(xpud_codegen.prepare_for_spirv(span_of(bitcode.data, bitcode.size), linkage,
                                                   &prepared, &notes, &failure));
    struct blob spirv = run_tool((const char *[]){translator, "-o=-", NULL}, &prepared);
    struct path file = test_write_file("module.spv", spirv.data, spirv.size);
    blob_fini(&bitcode);
    blob_fini(&prepared);
    blob_fini(&notes);
    blob_fini(&spirv);
    return run_tool(
        (const char *[]){translator, "-r", "--spirv-target-env=CL2.0", "-o=-", file.text, NULL},
        NULL);
}

/* ---- Programs ---- */

static void create_state(struct program *program)
{
    const Xpud__ModuleState *state = program->module->state;
    program->state = aligned_alloc(128, round_up(state->bytes, 128));
    memset(program->state, 0, state->bytes);
    for (size_t i = 0; i < state->n_chunks; i++) {
        const Xpud__StateChunk *chunk = state->chunks[i];
        uint8_t *start = (uint8_t *)program->state + chunk->offset;
        ck_assert_uint_le(chunk->offset + chunk->data.len, state->bytes);
        memcpy(start, chunk->data.data, chunk->data.len);
        for (size_t j = 0; j < chunk->n_addresses; j++) {
            uint64_t address;
            memcpy(&address, start + chunk->addresses[j], sizeof address);
            address += (uintptr_t)program->state;
            memcpy(start + chunk->addresses[j], &address, sizeof address);
        }
    }
}

bool program_open(struct program *program, struct blob bitcode, struct failure *failure)
{
    *program = (struct program){.bitcode = bitcode, .module = signatures_new(failure)};
    struct span view = span_of(bitcode.data, bitcode.size);
    if (!xpud_codegen.read_signatures(view, program->module, failure) ||
        !xpud_codegen.read_state(view, program->module, failure)) {
        program_fini(program);
        return false;
    }
    if (program->module->state)
        create_state(program);
    return true;
}

void program_open_source(struct program *program, const char *source)
{
    struct failure failure;
    assert_succeeds(program_open(program, bitcode_from_source(source, NULL), &failure));
}

void program_fini(struct program *program)
{
    blob_fini(&program->bitcode);
    message_free(program->module);
    free(program->state);
    *program = (struct program){0};
}

bool program_lower(struct program *program, const char *kernel, struct lowered_module *lowered,
                   struct failure *failure)
{
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
    char *triple = LLVMGetDefaultTargetTriple();
    LLVMTargetRef native;
    ck_assert(!LLVMGetTargetFromTriple(triple, &native, NULL));
    const struct lower_target target = {
        .machine = LLVMCreateTargetMachine(native, triple, "", "", LLVMCodeGenLevelNone,
                                           LLVMRelocDefault, LLVMCodeModelJITDefault),
        .layer = "cpu",
        .devices = "test devices",
        .default_sub_group_size = 16,
        .max_group_size = 1024,
        .max_native_bits = 64,
    };
    Xpud__Kernel *signature = signatures_find(program->module, span_of_text(kernel));
    ck_assert_msg(signature, "no kernel %s", kernel);
    const struct codegen_request request = {
        .bitcode = span_of(program->bitcode.data, program->bitcode.size),
        .kernels = &signature,
        .kernel_count = 1,
    };
    bool ok = lower_module(&request, &target, lowered, failure);
    if (ok)
        ck_assert_msg(ir_verify(lowered->module, failure), "%s", failure->message);
    LLVMDisposeTargetMachine(target.machine);
    LLVMDisposeMessage(triple);
    return ok;
}

/* ---- The primitives, for a launch of one work-item ---- */

static struct buffer printed;

static uint64_t give_zero(void)
{
    return 0;
}

static uint64_t give_one(void)
{
    return 1;
}

static const void *take_value(const uint8_t **values, size_t size)
{
    const uint8_t *value = address_to_pointer(round_up((uintptr_t)*values, size));
    *values = value + size;
    return value;
}

/* Takes only what primitives.h allows: no stars, no vectors and no length but ll. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
static int print(const char *format, const uint8_t *values)
{
    for (int count = 0; *format;) {
        size_t plain = strcspn(format, "%");
        buffer_add(&printed, span_of(format, plain));
        format += plain;
        if (!*format)
            break;
        char conversion[32];
        size_t size = 2 + strspn(format + 1, "-+ #.0123456789l");
        snprintf(conversion, sizeof conversion, "%.*s", (int)size, format);
        format += size;
        char letter = conversion[size - 1];
        ck_assert(letter == '%' || ++count <= MAX_PRINTED_VALUES);
        if (letter == '%')
            buffer_add_text(&printed, "%");
        else if (strchr("fFeEgGaA", letter))
            buffer_printf(&printed, conversion, *(const double *)take_value(&values, 8));
        else if (strchr("sp", letter))
            buffer_printf(&printed, conversion, *(void *const *)take_value(&values, 8));
        else if (strstr(conversion, "ll"))
            buffer_printf(&printed, conversion, *(const long long *)take_value(&values, 8));
        else
            buffer_printf(&printed, conversion, *(const int *)take_value(&values, 4));
    }
    return (int)printed.blob.size;
}
#pragma GCC diagnostic pop

static void supply_primitives(void)
{
    LLVMAddSymbol("__xpud_local_id", give_zero);
    LLVMAddSymbol("__xpud_group_id", give_zero);
    LLVMAddSymbol("__xpud_global_offset", give_zero);
    LLVMAddSymbol("__xpud_local_size", give_one);
    LLVMAddSymbol("__xpud_group_count", give_one);
    LLVMAddSymbol("__xpud_barrier", give_zero);
    LLVMAddSymbol("__xpud_print", print);
}

const char *program_run(struct program *program, const char *kernel, void *buffer)
{
    struct failure failure;
    struct lowered_module lowered;
    assert_succeeds(program_lower(program, kernel, &lowered, &failure));
    ck_assert_int_eq(lowered.has_state, program->state != NULL);
    supply_primitives();
    LLVMLinkInMCJIT();
    LLVMExecutionEngineRef engine;
    char *message = NULL;
    ck_assert_msg(!LLVMCreateMCJITCompilerForModule(&engine, lowered.module, NULL, 0, &message),
                  "%s", message);
    void (*function)(void *, void *) = address_to_pointer(
        LLVMGetFunctionAddress(engine, ir_name(lowered.kernels[0].function).start));
    buffer_clear(&printed);
    buffer_add_text(&printed, "");
    function(buffer, program->state);
    LLVMDisposeExecutionEngine(engine);
    lowered_module_fini(&lowered);
    return printed.blob.size ? (const char *)printed.blob.data : "";
}
