/*
 * The product of row-major REAL matrices; builtin.cl includes this once for each type.
 *
 * A work-group computes a 64x64 tile of the result, as 256 patches of 4x4 that each stay in one
 * work-item's registers. Only the number of groups and their size matter, not their shape. A group
 * of fewer than 256 goes over its tile in several passes.
 */

#include "grid.h"

#define MATMUL_TILE 64
#define MATMUL_DEPTH 16 /* how much of k is in local memory at once */
#define MATMUL_PATCH 4
#define MATMUL_ACROSS (MATMUL_TILE / MATMUL_PATCH)
#define MATMUL_PATCHES (MATMUL_ACROSS * MATMUL_ACROSS)

/* Copies a block of `columns` columns from (top, left), with zeros for what is past the matrix. */
static void TYPED(load_block)(local REAL *block, uint columns, global const REAL *matrix,
                              ulong height, ulong width, ulong top, ulong left)
{
    for (uint i = flat_local_id(); i < MATMUL_TILE * MATMUL_DEPTH; i += flat_local_size()) {
        ulong row = top + i / columns;
        ulong column = left + i % columns;
        block[i] = row < height && column < width ? matrix[row * width + column] : 0;
    }
}

static void TYPED(add_products)(REAL4 *sums, local const REAL4 *a_block, local const REAL4 *b_block,
                                uint patch)
{
    local const REAL4 *a = a_block + patch / MATMUL_ACROSS * MATMUL_DEPTH;
    local const REAL4 *b = b_block + patch % MATMUL_ACROSS;
#pragma unroll
    for (uint step = 0; step < MATMUL_DEPTH / 4; step++) {
        local const REAL4 *b_rows = b + 4 * step * MATMUL_ACROSS;
#pragma unroll
        for (uint row = 0; row < MATMUL_PATCH; row++) {
            REAL4 a_row = a[row * MATMUL_DEPTH / 4 + step];
            sums[row] += a_row.x * b_rows[0];
            sums[row] += a_row.y * b_rows[MATMUL_ACROSS];
            sums[row] += a_row.z * b_rows[2 * MATMUL_ACROSS];
            sums[row] += a_row.w * b_rows[3 * MATMUL_ACROSS];
        }
    }
}

static void TYPED(store_patch)(global REAL *c, ulong m, ulong n, ulong top, ulong left,
                               const REAL4 *sums)
{
#pragma unroll
    for (uint row = 0; row < MATMUL_PATCH; row++) {
        const REAL values[MATMUL_PATCH] = {sums[row].x, sums[row].y, sums[row].z, sums[row].w};
#pragma unroll
        for (uint column = 0; column < MATMUL_PATCH; column++) {
            if (top + row < m && left + column < n)
                c[(top + row) * n + left + column] = values[column];
        }
    }
}

kernel void TYPED(matmul)(global REAL *c, global const REAL *a, global const REAL *b, ulong m,
                          ulong n, ulong k)
{
    local REAL4 a_block[MATMUL_TILE * MATMUL_DEPTH / 4];
    local REAL4 b_block[MATMUL_DEPTH * MATMUL_TILE / 4];
    ulong tiles_across = divide_up(n, MATMUL_TILE);
    uint passes = divide_up(MATMUL_PATCHES, flat_local_size());
    ulong jobs = divide_up(m, MATMUL_TILE) * tiles_across * passes;

    for (ulong job = flat_group_id(); job < jobs; job += flat_group_count()) {
        ulong top = job / passes / tiles_across * MATMUL_TILE;
        ulong left = job / passes % tiles_across * MATMUL_TILE;
        uint patch = job % passes * flat_local_size() + flat_local_id();
        REAL4 sums[MATMUL_PATCH] = {0, 0, 0, 0};
        for (ulong done = 0; done < k; done += MATMUL_DEPTH) {
            TYPED(load_block)((local REAL *)a_block, MATMUL_DEPTH, a, m, k, top, done);
            TYPED(load_block)((local REAL *)b_block, MATMUL_TILE, b, k, n, done, left);
            barrier(CLK_LOCAL_MEM_FENCE);
            if (patch < MATMUL_PATCHES)
                TYPED(add_products)(sums, a_block, b_block, patch);
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        if (patch < MATMUL_PATCHES)
            TYPED(store_patch)(c, m, n, top + patch / MATMUL_ACROSS * MATMUL_PATCH,
                               left + patch % MATMUL_ACROSS * MATMUL_PATCH, sums);
    }
}
