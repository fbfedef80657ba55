#include "daemon/backend/cuda/transfer.h"

#include <string.h>

#include "daemon/backend/cuda/discovery.h"
#include "proto/base/util.h"
#include "proto/job/region.h"

#define BLOCK_THREADS 256
#define BLOCKS_PER_MULTIPROCESSOR 32
#define VECTOR_BYTES 16
#define MAX_DRIVER_PITCH_BYTES INT32_MAX

_Static_assert(BLOCK_THREADS * sizeof(uint64_t) % LIMIT_PATTERN_BYTES == 0,
               "a thread of the fill kernel stores the same word every time");

_Static_assert(offsetof(struct region, destination) == 24 &&
                   offsetof(struct region, source) == 48 && sizeof(struct region) == 72,
               "the layout that copy_region reads");

/* The fill and copy kernels. Each thread strides over the range by the size of the whole grid. */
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

    /* Copies the first `vector_size` bytes 16 at a time, and the rest one by one. */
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
    "}\n"

    /* Copies a `struct region`, in units of 16, 4 or 1 bytes. */
    ".visible .entry copy_region(.param .align 8 .b8 region[72], .param .u64 unit_bytes)\n"
    "{\n"
    "    .reg .pred done, wide, medium, narrow;\n"
    "    .reg .u32 block, width, thread, threads, word;\n"
    "    .reg .u64 unit, row_bytes, rows, slices, offset, stride, column, row, slice;\n"
    "    .reg .u64 to, from, pitch, low, high;\n"
    "    mov.u32 block, %ctaid.x;\n"
    "    mov.u32 width, %ntid.x;\n"
    "    mov.u32 thread, %tid.x;\n"
    "    mov.u32 threads, %nctaid.x;\n"
    "    mad.lo.u32 thread, block, width, thread;\n"
    "    mul.lo.u32 threads, threads, width;\n"
    "    ld.param.u64 unit, [unit_bytes];\n"
    "    ld.param.u64 row_bytes, [region];\n"
    "    ld.param.u64 rows, [region+8];\n"
    "    ld.param.u64 slices, [region+16];\n"
    "    cvt.u32.u64 word, unit;\n"
    "    mul.wide.u32 offset, thread, word;\n"
    "    mul.wide.u32 stride, threads, word;\n"
    "    setp.eq.u32 wide, word, 16;\n"
    "    setp.eq.u32 medium, word, 4;\n"
    "    setp.eq.u32 narrow, word, 1;\n"
    "next_unit:\n"
    "    div.u64 row, offset, row_bytes;\n"
    "    mul.lo.u64 column, row, row_bytes;\n"
    "    sub.u64 column, offset, column;\n"
    "    div.u64 slice, row, rows;\n"
    "    mul.lo.u64 low, slice, rows;\n"
    "    sub.u64 row, row, low;\n"
    "    setp.ge.u64 done, slice, slices;\n"
    "    @done ret;\n"
    "    ld.param.u64 to, [region+24];\n"
    "    ld.param.u64 pitch, [region+32];\n"
    "    mad.lo.u64 to, row, pitch, to;\n"
    "    ld.param.u64 pitch, [region+40];\n"
    "    mad.lo.u64 to, slice, pitch, to;\n"
    "    add.u64 to, to, column;\n"
    "    ld.param.u64 from, [region+48];\n"
    "    ld.param.u64 pitch, [region+56];\n"
    "    mad.lo.u64 from, row, pitch, from;\n"
    "    ld.param.u64 pitch, [region+64];\n"
    "    mad.lo.u64 from, slice, pitch, from;\n"
    "    add.u64 from, from, column;\n"
    "    @wide ld.global.v2.u64 {low, high}, [from];\n"
    "    @wide st.global.v2.u64 [to], {low, high};\n"
    "    @medium ld.global.u32 word, [from];\n"
    "    @medium st.global.u32 [to], word;\n"
    "    @narrow ld.global.u8 word, [from];\n"
    "    @narrow st.global.u8 [to], word;\n"
    "    add.u64 offset, offset, stride;\n"
    "    bra next_unit;\n"
    "}\n";

bool cuda_transfer_kernels_init(struct cuda_transfer_kernels *kernels, int device,
                                struct failure *failure)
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
    if (result == CU_OK)
        result = cuda.module_function(&kernels->copy_region, module, "copy_region");
    return result == CU_OK || fail_cuda(failure, result, "cannot load the fill and copy kernels");
}

void cuda_transfer_kernels_fini(struct cuda_transfer_kernels *kernels)
{
    if (kernels->module)
        cuda.module_unload(kernels->module);
}

static enum cu_result launch_transfer_kernel(const struct cuda_transfer_kernels *kernels,
                                             struct cu_function *function, uint64_t items,
                                             void **params, struct cu_stream *stream)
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

static struct cu_rows_side describe_side(const struct region_side *side)
{
    return (struct cu_rows_side){
        .memory_type = CU_MEMORY_UNIFIED, .address = side->address, .pitch = side->row_pitch};
}

static enum cu_result copy_region(const struct cuda_transfer_kernels *kernels,
                                  struct region *region, struct cu_stream *stream)
{
    const struct region_side *to = &region->destination;
    const struct region_side *from = &region->source;
    if (region->slices == 1 && MAX(to->row_pitch, from->row_pitch) <= MAX_DRIVER_PITCH_BYTES &&
        is_host_memory(to->address) != is_host_memory(from->address)) {
        const struct cu_rows rows = {describe_side(from), describe_side(to), region->row_bytes,
                                     region->rows};
        return cuda.copy_rows(&rows, stream);
    }

    uint64_t bits = region->row_bytes | to->address | to->row_pitch | to->slice_pitch |
                    from->address | from->row_pitch | from->slice_pitch;
    uint64_t unit = bits % VECTOR_BYTES == 0 ? VECTOR_BYTES : bits % 4 == 0 ? 4 : 1;
    void *params[] = {region, &unit};
    return launch_transfer_kernel(kernels, kernels->copy_region, region_bytes(region) / unit,
                                  params, stream);
}

enum cu_result cuda_transfer_copy(const struct cuda_transfer_kernels *kernels,
                                  const Xpud__Copy *copy, struct cu_stream *stream)
{
    struct region region = region_of_copy(copy);
    if (region.rows > 1)
        return copy_region(kernels, &region, stream);

    uint64_t destination = copy->destination;
    uint64_t source = copy->source;
    uint64_t size = region.row_bytes;
    if (!is_host_memory(destination) || !is_host_memory(source))
        return cuda.copy(destination, source, size, stream);

    bool aligned = (destination | source) % VECTOR_BYTES == 0;
    uint64_t vector_size = aligned ? size - size % VECTOR_BYTES : 0;
    void *params[] = {&destination, &source, &vector_size, &size};
    return launch_transfer_kernel(kernels, kernels->copy, aligned ? size / VECTOR_BYTES : size,
                                  params, stream);
}

enum cu_result cuda_transfer_fill(const struct cuda_transfer_kernels *kernels,
                                  const Xpud__Fill *fill, struct cu_stream *stream)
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
    return launch_transfer_kernel(kernels, kernels->fill, size / sizeof(uint64_t), params, stream);
}
