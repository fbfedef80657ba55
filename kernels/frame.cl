/*
 * Operations on a frame of linear RGBA pixels, stored row after row.
 *
 * tone_map rounds to the nearest byte. Negative values and NaN give 0, and infinity gives 255.
 * blur takes any radius, but its time grows with the window's area.
 */

/* 0 to 1 as 0 to 255. NaN fails the comparison, and gives 0. */
static uchar unit_to_byte(float value)
{
    return value > 0 ? (uchar)(fmin(value, 1.0f) * 255 + 0.5f) : 0;
}

static uchar tone_map_channel(float light)
{
    if (!(light > 0))
        return 0;
    /* The cap keeps infinity from becoming NaN, and is far past where the result is 255. */
    light = fmin(light, 0x1p20f);
    float level = light / (1 + light);
    if (level <= 0.0031308f)
        return unit_to_byte(12.92f * level);
    return unit_to_byte(1.055f * exp2(log2(level) * (1 / 2.4f)) - 0.055f);
}

kernel void tone_map(global uchar4 *out, global const float4 *in, ulong pixels, float exposure)
{
    for (ulong i = get_global_id(0); i < pixels; i += get_global_size(0)) {
        float4 pixel = in[i];
        float4 light = pixel * exposure;
        out[i] = (uchar4)(tone_map_channel(light.x), tone_map_channel(light.y),
                          tone_map_channel(light.z), unit_to_byte(pixel.w));
    }
}

/* The first and last places within `radius` of `centre`, on an axis of `size`. */
static uint2 blur_window(uint centre, uint radius, uint size)
{
    return (uint2)(centre - min(radius, centre), centre + min(radius, size - 1 - centre));
}

/* Each row is summed apart, so that rounding errors grow with the window's side, not its area. */
static float4 window_mean(global const float4 *in, uint width, uint2 columns, uint2 rows)
{
    float4 sum = 0;
    for (uint y = rows.lo; y <= rows.hi; y++) {
        global const float4 *row = in + (ulong)y * width;
        float4 row_sum = 0;
        for (uint x = columns.lo; x <= columns.hi; x++)
            row_sum += row[x];
        sum += row_sum;
    }
    return sum / ((float)(columns.hi - columns.lo + 1) * (float)(rows.hi - rows.lo + 1));
}

kernel void blur(global float4 *out, global const float4 *in, uint width, uint height, uint radius)
{
    for (ulong y = get_global_id(1); y < height; y += get_global_size(1)) {
        uint2 rows = blur_window(y, radius, height);
        for (ulong x = get_global_id(0); x < width; x += get_global_size(0))
            out[y * width + x] = window_mean(in, width, blur_window(x, radius, width), rows);
    }
}
