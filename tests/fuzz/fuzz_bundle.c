/*
 * A file through the bundle reader: as it is, and then with its size and checksum put right. PTX
 * goes on to its own reader; SPIR-V has a fuzzer to itself.
 */
#include <endian.h>
#include <nettle/sha2.h>
#include <string.h>

#include "daemon/code/buffer.h"
#include "daemon/compiler/forms/bundle.h"
#include "daemon/compiler/ptx/ptx_reader.h"
#include "daemon/compiler/ptx/ptx_state.h"
#include "tests/fuzz/fuzz.h"

#define SIZE_OFFSET 12
#define CHECKSUM_OFFSET 16
#define HEADER_BYTES 48

static void seal(struct blob *file)
{
    uint32_t size = htole32((uint32_t)(file->size - HEADER_BYTES));
    memcpy(file->data + SIZE_OFFSET, &size, sizeof size);
    struct sha256_ctx hash;
    sha256_init(&hash);
    sha256_update(&hash, file->size - HEADER_BYTES, file->data + HEADER_BYTES);
    sha256_digest(&hash, SHA256_DIGEST_SIZE, file->data + CHECKSUM_OFFSET);
}

static bool equal(const struct blob *a, const struct blob *b)
{
    return a->size == b->size && (a->size == 0 || memcmp(a->data, b->data, a->size) == 0);
}

static void check_round_trip(const struct portable_module *module)
{
    struct failure failure;
    struct blob file;
    struct portable_module again;
    require(bundle_pack(module, &file, &failure));
    require(bundle_unpack(span_of_blob(&file), &again, &failure));
    require(equal(&module->bitcode, &again.bitcode) && equal(&module->spirv, &again.spirv) &&
            equal(&module->ptx, &again.ptx));
    blob_fini(&file);
    portable_module_fini(&again);
}

static void read_ptx(const struct blob *ptx)
{
    struct failure failure = FUZZ_NO_FAILURE;
    Xpud__CompiledModule *list = signatures_new(&failure);
    require(list);
    struct span text = span_of(ptx->data, ptx->size);
    uint64_t state_bytes;
    if (ptx_read(text, list, &failure) && ptx_state_measure(text, &state_bytes, &failure)) {
        require(list->n_kernels >= 1);
        fuzz_check_signatures(list);
    } else {
        fuzz_check_refusal(&failure);
    }
    message_free(list);
}

static bool try_file(const struct blob *file)
{
    struct failure failure = FUZZ_NO_FAILURE;
    struct portable_module module;
    bool accepted = bundle_unpack(span_of_blob(file), &module, &failure);
    if (accepted) {
        size_t bytes = module.bitcode.size + module.spirv.size + module.ptx.size;
        require(memcmp(file->data, BUNDLE_MAGIC, strlen(BUNDLE_MAGIC)) == 0);
        require(bytes > 0 && HEADER_BYTES + bytes < file->size);
        require(module.ptx.size == 0 || module.ptx.data[module.ptx.size] == '\0');
        check_round_trip(&module);
        if (module.signatures)
            fuzz_check_signatures(module.signatures);
        else
            read_ptx(&module.ptx);
    } else {
        fuzz_check_refusal(&failure);
    }
    portable_module_fini(&module);
    return accepted;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct blob file = fuzz_copy(data, size);
    bool accepted_as_it_is = try_file(&file);
    if (size >= HEADER_BYTES) {
        seal(&file);
        try_file(&file);
    }
    require(!accepted_as_it_is || memcmp(file.data, data, size) == 0);
    blob_fini(&file);
    return 0;
}
