#include "daemon/backend/cuda/transfer.h"

#include <string.h>

#include "daemon/backend/cuda/discovery.h"
#include "proto/util.h"

#define BLOCK_THREADS 256
#define BLOCKS_PER_MULTIPROCESSOR 32
#define VECTOR_BYTES 16

_Static_assert(BLOCK_THREADS * sizeof(uint64_t) % LIMIT_PATTERN_BYTES == 0,
               "a thread of the fill kernel stores the same word every time");

/* Each thread strides over the range by the size of the whole grid. */
const char transfer_ptx[] =
    ".version 6.0\n"
    ".target sm_50\n"
    ".address_size 64\n"

    /* The pattern is repeated to 128 bytes, so an address's low bits index it. */
    ".visible .entry fill(.param .u64 from, .param .u64 size, .param .align 8 .b8 pattern[128])\n"
    "{\n"
    "    .reg .pred done;\n"
    "    .reg .u32 block, width, thread, blocks;\n"
    "    .reg .u64 at, end, stride, phase, source, word;\n"
    "    mov.u32 block, %ctaid.x;\n"
    "    mov.u32 width, %ntid.x;\n"
    "    mov.u32 thread, %tid.x;\n"
    "    mov.u32 blocks, %nctaid.x;\n"
    "    mad.lo.u32 thread, block, width, thread;\n"
    "    mul.lo.u32 blocks, blocks, width;\n"
    "    mul.wide.u32 stride, blocks, 8;\n"
    "    ld.param.u64 at, [from];\n"
    "    ld.param.u64 end, [size];\n"
    "    add.u64 end, at, end;\n"
    "    mad.wide.u32 at, thread, 8, at;\n"
    "    and.b64 phase, at, 127;\n"
    "    mov.u64 source, pattern;\n"
    "    add.u64 source, source, phase;\n"
    "    ld.param.u64 word, [source];\n"
    "next:\n"
    "    setp.ge.u64 done, at, end;\n"
    "    @done ret;\n"
    "    st.global.u64 [at], word;\n"
    "    add.u64 at, at, stride;\n"
    "    bra next;\n"
    "}\n"

    /* The first `vector_size` bytes go 16 at a time, and the rest singly. */
    ".visible .entry copy(.param .u64 destination, .param .u64 source, .param .u64 vector_size,\n"
    "                     .param .u64 size)\n"
    "{\n"
    "    .reg .pred done;\n"
    "    .reg .u32 block, width, thread, threads, byte;\n"
    "    .reg .u64 to, from, offset, end, at, low, high;\n"
    "    mov.u32 block, %ctaid.x;\n"
    "    mov.u32 width, %ntid.x;\n"
    "    mov.u32 thread, %tid.x;\n"
    "    mov.u32 threads, %nctaid.x;\n"
    "    mad.lo.u32 thread, block, width, thread;\n"
    "    mul.lo.u32 threads, threads, width;\n"
    "    ld.param.u64 to, [destination];\n"
    "    ld.param.u64 from, [source];\n"
    "    ld.param.u64 end, [vector_size];\n"
    "    mul.wide.u32 offset, thread, 16;\n"
    "next_vector:\n"
    "    setp.ge.u64 done, offset, end;\n"
    "    @done bra bytes;\n"
    "    add.u64 at, from, offset;\n"
    "    ld.global.v2.u64 {low, high}, [at];\n"
    "    add.u64 at, to, offset;\n"
    "    st.global.v2.u64 [at], {low, high};\n"
    "    mad.wide.u32 offset, threads, 16, offset;\n"
    "    bra next_vector;\n"
    "bytes:\n"
    "    mad.wide.u32 offset, thread, 1, end;\n"
    "    ld.param.u64 end, [size];\n"
    "next_byte:\n"
    "    setp.ge.u64 done, offset, end;\n"
    "    @done ret;\n"
    "    add.u64 at, from, offset;\n"
    "    ld.global.u8 byte, [at];\n"
    "    add.u64 at, to, offset;\n"
    "    st.global.u8 [at], byte;\n"
    "    mad.wide.u32 offset, threads, 1, offset;\n"
    "    bra next_byte;\n"
    "}\n";

bool transfer_kernels_init(struct transfer_kernels *kernels, int device, struct failure *failure)
{
    kernels->max_blocks =
        BLOCKS_PER_MULTIPROCESSOR * cuda_attribute(device, CU_DEVICE_MULTIPROCESSORS);
    struct cu_module *module;
    enum cu_result result = cuda.module_load(&module, transfer_ptx, 0, NULL, NULL);
    if (result == CU_OK) {
        kernels->module = module;
        result = cuda.module_function(&kernels->fill, module, "fill");
    }
    if (result == CU_OK)
        result = cuda.module_function(&kernels->copy, module, "copy");
    return result == CU_OK || fail_cuda(failure, result, "cannot load the fill and copy kernels");
}

void transfer_kernels_fini(struct transfer_kernels *kernels)
{
    if (kernels->module)
        cuda.module_unload(kernels->module);
}

static enum cu_result launch(const struct transfer_kernels *kernels, struct cu_function *function,
                             uint64_t items, void **params, struct cu_stream *stream)
{
    unsigned blocks = (unsigned)MIN(items / BLOCK_THREADS + 1, kernels->max_blocks);
    return cuda.launch(function, blocks, 1, 1, BLOCK_THREADS, 1, 1, 0, stream, params, NULL);
}

static bool is_host_memory(uint64_t address)
{
    unsigned type;
    return cuda.pointer_attribute(&type, CU_POINTER_MEMORY_TYPE, address) == CU_OK &&
           type == CU_MEMORY_HOST;
}

enum cu_result transfer_copy(const struct transfer_kernels *kernels, const Xpud__Copy *copy,
                             struct cu_stream *stream)
{
    uint64_t destination = copy->destination;
    uint64_t source = copy->source;
    uint64_t size = copy->size;
    if (!is_host_memory(destination) || !is_host_memory(source))
        return cuda.copy(destination, source, size, stream);

    bool aligned = (destination | source) % VECTOR_BYTES == 0;
    uint64_t vector_size = aligned ? size - size % VECTOR_BYTES : 0;
    void *params[] = {&destination, &source, &vector_size, &size};
    return launch(kernels, kernels->copy, aligned ? size / VECTOR_BYTES : size, params, stream);
}

enum cu_result transfer_fill(const struct transfer_kernels *kernels, const Xpud__Fill *fill,
                             struct cu_stream *stream)
{
    union {
        uint8_t bytes[LIMIT_PATTERN_BYTES];
        uint16_t half_word;
        uint32_t word;
    } pattern;
    size_t width = fill->pattern.len;
    for (size_t offset = 0; offset < sizeof pattern; offset += width)
        memcpy(pattern.bytes + offset, fill->pattern.data, width);

    uint64_t address = fill->destination;
    uint64_t size = fill->size;
    if (width == 1)
        return cuda.set8(address, pattern.bytes[0], size, stream);
    if (width == 2)
        return cuda.set16(address, pattern.half_word, size / 2, stream);
    if (width == 4)
        return cuda.set32(address, pattern.word, size / 4, stream);
    void *params[] = {&address, &size, &pattern};
    return launch(kernels, kernels->fill, size / sizeof(uint64_t), params, stream);
}
