#include "daemon/backend/cuda/addresses.h"

#include <inttypes.h>

#include "daemon/backend/cuda/api.h"
#include "proto/base/util.h"

void addresses_init(struct cuda_addresses *addresses)
{
    *addresses = (struct cuda_addresses){.lock = PTHREAD_MUTEX_INITIALIZER};
}

void addresses_fini(struct cuda_addresses *addresses)
{
    for (size_t i = 0; i < addresses->blocks.count; i++)
        cuda.address_free(addresses->blocks.entries[i].key, ADDRESS_BLOCK_BYTES);
    map_fini(&addresses->blocks);
    pthread_mutex_destroy(&addresses->lock);
}

static bool reserve_block(struct cuda_addresses *addresses, uint64_t block, struct failure *failure)
{
    uint64_t granted;
    enum cu_result result = cuda.address_reserve(&granted, ADDRESS_BLOCK_BYTES, 0, block, 0);
    if (result != CU_OK)
        return fail_cuda(failure, result, "cannot reserve device addresses at %#" PRIx64, block);
    if (granted == block && map_insert(&addresses->blocks, block, address_to_pointer(block)))
        return true;
    cuda.address_free(granted, ADDRESS_BLOCK_BYTES);
    if (granted == block)
        return fail_no_memory(failure);
    return fail(failure, SYSTEM,
                "cannot place device memory in the GiB at %#" PRIx64
                ": something else is mapped there",
                block);
}

bool addresses_cover(struct cuda_addresses *addresses, uint64_t address, uint64_t size,
                     struct failure *failure)
{
    bool covered = true;
    pthread_mutex_lock(&addresses->lock);
    for (uint64_t block = address - address % ADDRESS_BLOCK_BYTES;
         covered && block < address + size; block += ADDRESS_BLOCK_BYTES)
        covered = map_find(&addresses->blocks, block) || reserve_block(addresses, block, failure);
    pthread_mutex_unlock(&addresses->lock);
    return covered;
}
