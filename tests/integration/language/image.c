#include "tests/integration/language/image.h"

#include <math.h>

#include "tests/integration/language/numbers.h"

bool image_has_integers(const struct test_image *image)
{
    return image->layout.channel_type >= IMAGE_INT8 && image->layout.channel_type <= IMAGE_UINT32;
}

bool image_has_signs(const struct test_image *image)
{
    uint8_t type = image->layout.channel_type;
    return type <= IMAGE_SNORM16 || (type >= IMAGE_INT8 && type <= IMAGE_INT32);
}

static bool is_normalized(const struct test_image *image)
{
    return image->layout.channel_type <= IMAGE_UNORM16;
}

/* ---- Channels ---- */

static size_t channel_bytes(const struct test_image *image)
{
    return image_channel_bytes(image->layout.channel_type);
}

static double highest_integer(const struct test_image *image)
{
    return ldexp(1, 8 * (int)channel_bytes(image) - image_has_signs(image)) - 1;
}

static double half_value(uint32_t bits)
{
    int exponent = (int)(bits >> 10 & 31);
    double size = ldexp((bits & 1023) + (exponent ? 1024 : 0), MAX(exponent, 1) - 25);
    return bits >> 15 ? -size : size;
}

/* For a finite result. */
static uint32_t half_bits(double value)
{
    double size = fabs((double)number_round(&number_types[HALF], value, TO_NEAREST));
    int exponent = size < 0x1p-14 ? -14 : ilogb(size);
    return (signbit(value) ? 0x8000U : 0) + ((uint32_t)(exponent + 14) << 10) +
           (uint32_t)ldexp(size, 10 - exponent);
}

static double load_channel(const struct test_image *image, const uint8_t *place)
{
    union {
        uint32_t bits;
        float real;
    } stored = {0};
    memcpy(&stored, place, channel_bytes(image));
    if (image->layout.channel_type == IMAGE_FLOAT)
        return stored.real;
    if (image->layout.channel_type == IMAGE_HALF)
        return half_value(stored.bits);
    double highest = highest_integer(image);
    double whole = stored.bits > highest ? stored.bits - 2 * (highest + 1) : stored.bits;
    return is_normalized(image) ? fmaxf((float)whole / (float)highest, -1) : whole;
}

static void store_channel(const struct test_image *image, uint8_t *place, double value)
{
    union {
        int64_t bits;
        float real;
    } stored;
    double highest = highest_integer(image);
    if (image->layout.channel_type == IMAGE_FLOAT) {
        stored.real = (float)value;
    } else if (image->layout.channel_type == IMAGE_HALF) {
        stored.bits = half_bits(value);
    } else {
        double whole = is_normalized(image) ? rintf((float)value * (float)highest) : value;
        double lowest = image_has_signs(image) ? -highest - 1 : 0;
        stored.bits = isnan(whole) ? 0 : (int64_t)fmin(fmax(whole, lowest), highest);
    }
    memcpy(place, &stored, channel_bytes(image));
}

/* ---- Pixels ---- */

/* The channels in memory, as digits: 0 is red and 3 alpha. */
static const char *stored_order(const struct test_image *image)
{
    static const char *const orders[] = {
        [IMAGE_R] = "0",       [IMAGE_RG] = "01",     [IMAGE_RGBA] = "0123",
        [IMAGE_BGRA] = "2103", [IMAGE_ARGB] = "3012", [IMAGE_ABGR] = "3210",
    };
    return orders[image->layout.order];
}

static size_t pixel_bytes(const struct test_image *image)
{
    return strlen(stored_order(image)) * channel_bytes(image);
}

static int size_along(const struct test_image *image, int axis)
{
    return (int[]){(int)image->layout.width, image->layout.height, image->layout.depth}[axis];
}

static uint8_t *find_pixel(const struct test_image *image, const int at[3])
{
    for (int axis = 0; axis < 3; axis++) {
        if (at[axis] < 0 || at[axis] >= size_along(image, axis))
            return NULL;
    }
    size_t row = (size_t)at[2] * image->layout.slice_rows + (size_t)at[1];
    return image->data + row * image->layout.row_pitch + (size_t)at[0] * pixel_bytes(image);
}

void image_fill(struct test_image *image)
{
    struct image_descriptor *layout = &image->layout;
    layout->row_pitch = (layout->width + 2) * (uint32_t)pixel_bytes(image);
    layout->slice_rows = layout->height + 1;
    image->bytes = (size_t)layout->row_pitch * layout->slice_rows * layout->depth;
    image->data = builtin_array(image->bytes, 1);
    for (size_t i = 0; i < image->bytes; i += channel_bytes(image)) {
        uint64_t bits = builtin_random();
        if (layout->channel_type >= IMAGE_HALF)
            store_channel(image, image->data + i, 4 * builtin_random_unit() - 2);
        else
            memcpy(image->data + i, &bits, channel_bytes(image));
    }
}

struct color image_read(const struct test_image *image, const int at[3])
{
    const char *order = stored_order(image);
    const uint8_t *pixel = find_pixel(image, at);
    struct color color = {{0, 0, 0, !strchr(order, '3')}};
    for (size_t i = 0; pixel && order[i]; i++)
        color.channels[order[i] - '0'] = load_channel(image, pixel + i * channel_bytes(image));
    return color;
}

void image_write(struct test_image *image, const int at[3], struct color color)
{
    const char *order = stored_order(image);
    uint8_t *pixel = find_pixel(image, at);
    for (size_t i = 0; pixel && order[i]; i++)
        store_channel(image, pixel + i * channel_bytes(image), color.channels[order[i] - '0']);
}

/* ---- Sampling ---- */

/* The two pixels along one axis that a sample is made of. */
struct taps {
    int indices[2];
    double weights[2];
};

static int address(uint32_t mode, double index, int size)
{
    if (mode == SAMPLER_REPEAT)
        return ((int)index + size) % size;
    return (int)(mode == SAMPLER_CLAMP ? fmin(fmax(index, -1), size)
                                       : fmin(fmax(index, 0), size - 1));
}

static struct taps find_taps(uint32_t sampler, double coordinate, int size)
{
    uint32_t mode = sampler & SAMPLER_ADDRESS_MASK;
    if (mode == SAMPLER_REPEAT)
        coordinate -= floor(coordinate);
    if (mode == SAMPLER_MIRRORED_REPEAT)
        coordinate = fabs(coordinate - 2 * rint(coordinate / 2));
    bool is_linear = sampler & SAMPLER_LINEAR;
    double u = coordinate * (sampler & SAMPLER_NORMALIZED ? size : 1) - (is_linear ? 0.5 : 0);
    double weight = is_linear ? u - floor(u) : 0;
    return (struct taps){{address(mode, floor(u), size), address(mode, floor(u) + 1, size)},
                         {1 - weight, weight}};
}

struct color image_sample(const struct test_image *image, uint32_t sampler, const float at[3])
{
    struct taps taps[3];
    for (int axis = 0; axis < 3; axis++)
        taps[axis] = axis < image->axes ? find_taps(sampler, at[axis], size_along(image, axis))
                                        : find_taps(SAMPLER_CLAMP_TO_EDGE, rintf(at[axis]),
                                                    size_along(image, axis));
    struct color sum = {{0}};
    for (int corner = 0; corner < 8; corner++) {
        int place[3];
        double weight = 1;
        for (int axis = 0; axis < 3; axis++) {
            place[axis] = taps[axis].indices[corner >> axis & 1];
            weight *= taps[axis].weights[corner >> axis & 1];
        }
        struct color color = image_read(image, place);
        for (int i = 0; i < 4; i++)
            sum.channels[i] += weight * color.channels[i];
    }
    return sum;
}
