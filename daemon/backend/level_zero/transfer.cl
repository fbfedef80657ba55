/*
 * Fills and copies with 64-bit offsets; see transfer.h. Along a row, each work-item takes a chunk
 * of 16 bytes and then strides on by the size of the range, so any range covers any size.
 */
#define CHUNK_BYTES 16
#define PATTERN_WORDS 32

/* The fill's pattern, repeated to the greatest width that one can have. */
struct pattern {
    uint words[PATTERN_WORDS];
};

/* The range is a multiple of eight chunks, so a work-item writes the same 16 bytes each time. */
kernel void fill(global uchar *to, ulong size, struct pattern pattern)
{
    uint first = get_local_id(0) * 4 % PATTERN_WORDS;
    uint4 chunk = vload4(0, pattern.words + first);
    bool is_aligned = (ulong)to % sizeof(uint) == 0;
    for (ulong at = get_global_id(0) * CHUNK_BYTES; at < size;
         at += get_global_size(0) * CHUNK_BYTES) {
        if (is_aligned && size - at >= CHUNK_BYTES) {
            vstore4(chunk, 0, (global uint *)(to + at));
            continue;
        }
        for (uint i = 0; i < CHUNK_BYTES && at + i < size; i++)
            to[at + i] = pattern.words[first + i / 4] >> (i % 4 * 8);
    }
}

static void copy_row(global uchar *to, const global uchar *from, ulong size)
{
    bool is_aligned = ((ulong)to | (ulong)from) % sizeof(uint) == 0;
    for (ulong at = get_global_id(0) * CHUNK_BYTES; at < size;
         at += get_global_size(0) * CHUNK_BYTES) {
        if (is_aligned && size - at >= CHUNK_BYTES) {
            vstore4(vload4(0, (const global uint *)(from + at)), 0, (global uint *)(to + at));
            continue;
        }
        for (uint i = 0; i < CHUNK_BYTES && at + i < size; i++)
            to[at + i] = from[at + i];
    }
}

kernel void copy(global uchar *to, ulong to_row_pitch, ulong to_slice_pitch,
                 const global uchar *from, ulong from_row_pitch, ulong from_slice_pitch,
                 ulong row_bytes, ulong rows, ulong slices)
{
    for (ulong slice = get_global_id(2); slice < slices; slice += get_global_size(2)) {
        for (ulong row = get_global_id(1); row < rows; row += get_global_size(1))
            copy_row(to + slice * to_slice_pitch + row * to_row_pitch,
                     from + slice * from_slice_pitch + row * from_row_pitch, row_bytes);
    }
}
