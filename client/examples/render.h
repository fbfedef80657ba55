/* The scene, as render.c builds it and render.cl reads it. Both languages lay these out alike. */
#pragma once

#ifdef __OPENCL_C_VERSION__
#define GLOBAL global
#else
#define GLOBAL
#endif

#define TILE 16 /* pixels along a side; tiles are numbered row by row */

struct material {
    float color[3];
};

struct sphere {
    float center[3];
    float radius;
    GLOBAL const struct material *material;
};

struct scene {
    GLOBAL const struct sphere *spheres;
    int sphere_count;
    float to_sun[3]; /* of length 1 */
};
