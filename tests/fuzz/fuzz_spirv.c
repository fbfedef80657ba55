/* SPIR-V through the repairs and the reader, none of which may rely on its being valid. */
#include "daemon/compiler/spirv_reader.h"
#include "daemon/compiler/spirv_repair.h"
#include "tests/fuzz/fuzz.h"

/* Tables have an entry for each id, and ASan takes milliseconds to set up the largest. */
#define MAX_IDS 16384

/* Of every instruction but loop hints, in whatever order. They must fill the module exactly. */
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
    struct spirv_facts facts;
    Xpud__CompiledModule *list = signatures_new(&failure);
    require(list);
    if (spirv_read(spirv, list, &facts, &failure))
        fuzz_check_signatures(list);
    else
        fuzz_check_refusal(&failure);
    message_free(list);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct failure failure = FUZZ_NO_FAILURE;
    struct blob blob = fuzz_copy(data, size);
    struct spirv spirv;
    if (!spirv_open(&blob, &spirv, &failure) || !spirv_check_model(&spirv, &failure)) {
        fuzz_check_refusal(&failure);
    } else if (spirv.id_bound <= MAX_IDS) {
        repair(&spirv);
        read_signatures(&spirv);
    }
    blob_fini(&blob);
    return 0;
}
