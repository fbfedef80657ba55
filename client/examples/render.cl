/* Traces one ray a pixel, from the origin along z, and one more towards the sun. */
#include "render.h"

/* The nearest sphere along a ray, or 0. */
static global const struct sphere *trace(global const struct scene *scene, float3 origin,
                                         float3 direction, float *nearest)
{
    global const struct sphere *hit = 0;
    *nearest = INFINITY;
    for (int i = 0; i < scene->sphere_count; i++) {
        global const struct sphere *sphere = &scene->spheres[i];
        float3 to_center = vload3(0, sphere->center) - origin;
        float along = dot(to_center, direction);
        float3 aside = to_center - along * direction;
        float inside = sphere->radius * sphere->radius - dot(aside, aside);
        if (inside < 0)
            continue;
        float entry = along - sqrt(inside);
        if (entry > 0 && entry < *nearest) {
            *nearest = entry;
            hit = sphere;
        }
    }
    return hit;
}

static float3 shade(global const struct scene *scene, float3 direction)
{
    float reach;
    global const struct sphere *sphere = trace(scene, (float3)0, direction, &reach);
    if (!sphere)
        return (float3)(0.4f, 0.7f, 1.4f) * (1 - 2 * direction.y);

    float3 point = reach * direction;
    float3 normal = normalize(point - vload3(0, sphere->center));
    float3 to_sun = vload3(0, scene->to_sun);
    bool shadowed = trace(scene, point, to_sun, &reach) != 0;
    float sun = shadowed ? 0 : fmax(dot(normal, to_sun), 0.0f);
    return vload3(0, sphere->material->color) * (0.15f + 2 * sun);
}

/* x and y count within a tile, and z along `tiles`. */
kernel void render(global float4 *frame, uint width, uint height, global const uint *tiles,
                   global const struct scene *scene)
{
    uint tile = tiles[get_global_id(2)];
    uint tiles_across = (width + TILE - 1) / TILE;
    uint x = tile % tiles_across * TILE + get_global_id(0);
    uint y = tile / tiles_across * TILE + get_global_id(1);
    if (x >= width || y >= height)
        return; /* the last tiles hang over the edge */

    float3 direction = (float3)(x + 0.5f - width / 2.0f, height / 2.0f - y - 0.5f, width);
    frame[y * width + x] = (float4)(shade(scene, normalize(direction)), 1);
}
