/*
 * SPIR-V through the repairs and the reader, none of which may rely on its being valid. An input
 * that has a second magic number is two objects, and goes through the linker.
 */
#include <stdlib.h>
#include <string.h>

#include "daemon/compiler/forms/state.h"
#include "daemon/compiler/link/link.h"
#include "daemon/compiler/spirv/spirv_reader.h"
#include "daemon/compiler/spirv/spirv_repair.h"
#include "daemon/compiler/spirv/spirv_tools.h"
#include "proto/base/util.h"
#include "tests/fuzz/fuzz.h"

/* Tables have an entry for each id, and ASan takes milliseconds to set up the largest. */
#define MAX_IDS 16384

/*
 * A checksum of all instructions but loop hints, whatever their order. It also requires that the
 * instructions fill the module exactly.
 */
static uint64_t digest(const struct spirv *spirv)
{
    uint64_t sum = 0;
    uint32_t end = SPIRV_HEADER_WORDS;
    for (struct instruction i = spirv_first(spirv); i.size; i = spirv_next(spirv, i)) {
        end = i.at + i.size;
        require(end <= spirv->size);
        uint64_t hash = 0;
        for (uint32_t word = 0; word < i.size; word++)
            hash = (hash ^ i.words[word]) * 0x100000001b3;
        sum += i.opcode == SpvOpLoopMerge ? 0 : hash;
    }
    require(end == spirv->size);
    return sum;
}

static void repair(struct spirv *spirv)
{
    struct failure failure;
    uint32_t size = spirv->size;
    uint64_t before = digest(spirv);
    require(spirv_order_blocks(spirv, &failure));
    require(spirv->size == size && digest(spirv) == before);
    bool shrank = spirv_drop_loop_hints(spirv);
    require(shrank == (spirv->size < size) && digest(spirv) == before);
    require(!spirv_drop_loop_hints(spirv));
}

static void read_signatures(const struct spirv *spirv)
{
    struct failure failure = FUZZ_NO_FAILURE;
    Xpud__CompiledModule *list = signatures_new(&failure);
    require(list);
    if (spirv_read(spirv, list, &failure))
        fuzz_check_signatures(list);
    else
        fuzz_check_refusal(&failure);
    message_free(list);
}

/* The validator mends what it can, and only a module that passes has its state measured. */
static void measure_state(struct blob *blob)
{
    struct failure failure = FUZZ_NO_FAILURE;
    struct spirv spirv;
    uint64_t bytes;
    if (!spirv_open_valid(blob, &spirv, &failure) || !state_measure_spirv(&spirv, &bytes, &failure))
        fuzz_check_refusal(&failure);
}

static void try_module(struct blob *blob)
{
    struct failure failure = FUZZ_NO_FAILURE;
    struct spirv spirv;
    if (!spirv_open(blob, &spirv, &failure) || !spirv_check_model(&spirv, &failure)) {
        fuzz_check_refusal(&failure);
    } else if (spirv.id_bound <= MAX_IDS) {
        repair(&spirv);
        read_signatures(&spirv);
        blob->size = spirv.size * sizeof(uint32_t);
        measure_state(blob);
    }
}

static bool has_few_ids(struct span object)
{
    uint32_t header[SPIRV_HEADER_WORDS] = {0};
    memcpy(header, object.start, MIN(object.size, sizeof header));
    return header[SPIRV_BOUND_WORD] <= MAX_IDS;
}

static void try_link(struct span first, struct span second)
{
    if (!has_few_ids(first) || !has_few_ids(second))
        return;
    Xpud__SourceFile files[] = {XPUD__SOURCE_FILE__INIT, XPUD__SOURCE_FILE__INIT};
    files[0].content = (ProtobufCBinaryData){first.size, (uint8_t *)first.start};
    files[1].content = (ProtobufCBinaryData){second.size, (uint8_t *)second.start};
    struct failure failure = FUZZ_NO_FAILURE;
    struct blob linked;
    if (link_objects((Xpud__SourceFile *[]){&files[0], &files[1]}, 2, &linked, &failure))
        try_module(&linked);
    else
        fuzz_check_refusal(&failure);
    blob_fini(&linked);
}

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

/* The linker validates first. A word copied from another passes far more often than noise. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    size_t words = size / sizeof(uint32_t);
    if (words == 0 || rand_r(&seed) % 2)
        return LLVMFuzzerMutate(data, size, max_size);
    size_t to = (size_t)rand_r(&seed) % words;
    size_t from = (size_t)rand_r(&seed) % words;
    memmove(data + to * sizeof(uint32_t), data + from * sizeof(uint32_t), sizeof(uint32_t));
    return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint32_t magic = SpvMagicNumber;
    const uint8_t *second = size ? memmem(data + 1, size - 1, &magic, sizeof magic) : NULL;
    if (second) {
        size_t first_size = (size_t)(second - data);
        try_link(span_of(data, first_size), span_of(second, size - first_size));
    } else {
        struct blob blob = fuzz_copy(data, size);
        try_module(&blob);
        blob_fini(&blob);
    }
    return 0;
}
