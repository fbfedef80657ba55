/* The start of a .npy file: a header that is accepted has an honest size, and can be written. */
#include <string.h>

#include "client/xpuctl/run/npy.h"
#include "proto/job/type.h"
#include "tests/fuzz/fuzz.h"

static void check_size(const struct npy_header *header)
{
    const struct type_info *info = type_info(header->dtype.type);
    require(header->dtype.size > 0 && (!info || info->size == header->dtype.size));
    require(header->rank <= NPY_MAX_RANK);
    unsigned __int128 bytes = header->dtype.size;
    for (uint32_t axis = 0; axis < header->rank; axis++) {
        bytes *= header->shape[axis];
        require(bytes <= INT64_MAX);
    }
    require(bytes == header->data_bytes);
}

static void check_round_trip(const struct npy_header *header)
{
    struct failure failure;
    struct npy_header again;
    uint8_t written[NPY_WRITTEN_LIMIT];
    size_t size = npy_format(header, written);
    require(size % 64 == 0 && npy_parse(written, size, &again, &failure));
    require(again.dtype.type == header->dtype.type && again.dtype.kind == header->dtype.kind);
    require(again.dtype.size == header->dtype.size);
    require(again.dtype.big_endian == header->dtype.big_endian || again.dtype.size == 1);
    require(again.fortran_order == header->fortran_order && again.rank == header->rank);
    require(memcmp(again.shape, header->shape, again.rank * sizeof again.shape[0]) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct failure failure = FUZZ_NO_FAILURE;
    struct npy_header header;
    if (!npy_parse(data, size, &header, &failure)) {
        fuzz_check_refusal(&failure);
        return 0;
    }
    size_t header_size;
    require(npy_header_size(data, NPY_START_BYTES, &header_size, &failure));
    require(header_size <= size && header_size <= NPY_HEADER_LIMIT);
    check_size(&header);
    check_round_trip(&header);
    return 0;
}
