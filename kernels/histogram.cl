/*
 * A histogram of REAL values; builtin.cl includes this once for each type. The caller gives the
 * edges, so a value's bin depends on comparisons alone, and never on how a device rounds.
 *
 * It is fastest with evenly spaced edges, and with few enough bins for local memory.
 */

#define HISTOGRAM_LOCAL_BINS 4096 /* with more, counts go straight to global memory */
#define HISTOGRAM_CHUNK 16384     /* values that a group takes at once, to pay for its own counts */

/* `value` is within the edges. The guess is right for nearly every value if they are even. */
static ulong TYPED(find_bin)(global const REAL *edges, ulong bins, REAL value, REAL guess)
{
    if (guess >= 0 && guess < (REAL)bins) {
        ulong bin = min((ulong)guess, bins - 1);
        if (edges[bin] <= value && value < edges[bin + 1])
            return bin;
    }
    ulong first = 0;
    ulong end = bins;
    while (end - first > 1) {
        ulong middle = first + (end - first) / 2;
        if (edges[middle] <= value)
            first = middle;
        else
            end = middle;
    }
    return first;
}

static void TYPED(count_chunks)(global ulong *counts, local uint *own, global const REAL *x,
                                ulong n, global const REAL *edges, ulong bins)
{
    REAL low = edges[0];
    REAL high = edges[bins];
    REAL scale = (REAL)bins / (high - low);
    ulong stride = get_num_groups(0) * HISTOGRAM_CHUNK;
    for (ulong start = get_group_id(0) * HISTOGRAM_CHUNK; start < n; start += stride) {
        ulong end = min(start + HISTOGRAM_CHUNK, n);
        for (ulong i = start + get_local_id(0); i < end; i += get_local_size(0)) {
            REAL value = x[i];
            if (!(value >= low && value <= high))
                continue;
            ulong bin = TYPED(find_bin)(edges, bins, value, (value - low) * scale);
            if (bins > HISTOGRAM_LOCAL_BINS)
                atom_add(&counts[bin], 1UL);
            else if (atomic_inc(&own[bin]) == UINT_MAX)
                atom_add(&counts[bin], 1UL << 32);
        }
    }
}

kernel void TYPED(histogram)(global ulong *counts, global const REAL *x, ulong n,
                             global const REAL *edges, ulong bins)
{
    local uint own[HISTOGRAM_LOCAL_BINS];
    bool has_work = bins > 0 && get_group_id(0) * HISTOGRAM_CHUNK < n;
    uint own_bins = has_work && bins <= HISTOGRAM_LOCAL_BINS ? bins : 0;

    for (uint bin = get_local_id(0); bin < own_bins; bin += get_local_size(0))
        own[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (has_work)
        TYPED(count_chunks)(counts, own, x, n, edges, bins);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint bin = get_local_id(0); bin < own_bins; bin += get_local_size(0)) {
        if (own[bin])
            atom_add(&counts[bin], (ulong)own[bin]);
    }
}
