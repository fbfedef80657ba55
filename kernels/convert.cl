/*
 * Conversion between the fourteen element types, in one kernel.
 *
 * A number is unpacked into a form that holds any of them exactly, and packed again with a single
 * rounding. That takes only integer arithmetic, so it needs no double on the device, and gives the
 * same bits whatever the device does with subnormal numbers.
 *
 * Any byte but 0 is true, and so is a NaN. A NaN stays one, but may lose its payload.
 */

/* The values of xpud_type. */
enum {
    TYPE_BOOL = 1,
    TYPE_I8,
    TYPE_U8,
    TYPE_I16,
    TYPE_U16,
    TYPE_I32,
    TYPE_U32,
    TYPE_I64,
    TYPE_U64,
    TYPE_F16,
    TYPE_F32,
    TYPE_F64,
    TYPE_C64,
    TYPE_C128
};

/* How a type is stored. For a complex one, the bits are those of each part. */
struct format {
    int bits;
    int fraction_bits; /* 0 unless it is floating-point */
    bool is_bool;
    bool is_signed;
    bool is_complex;
};

/* A magnitude is significand * 2^(exponent - 63). The top bit is set, unless it is zero. */
struct number {
    ulong significand;
    int exponent;
    bool is_negative;
    bool is_nan;
};

/* Past every format's range, so that infinity needs no case of its own. */
#define INFINITE_EXPONENT 2048

static struct format format_of(uint type)
{
    struct format format = {.is_bool = type == TYPE_BOOL, .is_complex = type >= TYPE_C64};
    if (type <= TYPE_U64) {
        format.bits = format.is_bool ? 8 : 8 << (type - TYPE_I8) / 2;
        format.is_signed = type % 2 == TYPE_I8 % 2;
    } else if (type == TYPE_F16) {
        format.bits = 16;
        format.fraction_bits = 10;
    } else if (type == TYPE_F32 || type == TYPE_C64) {
        format.bits = 32;
        format.fraction_bits = 23;
    } else {
        format.bits = 64;
        format.fraction_bits = 52;
    }
    return format;
}

static ulong sign_bit(struct format format)
{
    return 1UL << (format.bits - 1);
}

static int exponent_bias(struct format format)
{
    return (1 << (format.bits - format.fraction_bits - 2)) - 1;
}

static ulong infinity_bits(struct format format)
{
    return sign_bit(format) - (1UL << format.fraction_bits);
}

static ulong load_bits(global const void *array, ulong index, int bits)
{
    if (bits == 8)
        return ((global const uchar *)array)[index];
    if (bits == 16)
        return ((global const ushort *)array)[index];
    if (bits == 32)
        return ((global const uint *)array)[index];
    return ((global const ulong *)array)[index];
}

static void store_bits(global void *array, ulong index, int bits, ulong value)
{
    if (bits == 8)
        ((global uchar *)array)[index] = value;
    else if (bits == 16)
        ((global ushort *)array)[index] = value;
    else if (bits == 32)
        ((global uint *)array)[index] = value;
    else
        ((global ulong *)array)[index] = value;
}

/* The number magnitude * 2^scale. */
static struct number normalize_number(bool is_negative, ulong magnitude, int scale)
{
    int zeros = clz(magnitude | 1);
    return (struct number){magnitude << zeros, 63 - zeros + scale, is_negative, false};
}

static ulong widen_integer(ulong value, struct format format)
{
    if (format.is_bool)
        return value != 0;
    return format.is_signed ? (value ^ sign_bit(format)) - sign_bit(format) : value;
}

static struct number unpack_integer(ulong value, struct format format)
{
    ulong wide = widen_integer(value, format);
    bool is_negative = format.is_signed && (long)wide < 0;
    return normalize_number(is_negative, is_negative ? -wide : wide, 0);
}

static struct number unpack_float(ulong value, struct format format)
{
    bool is_negative = value >= sign_bit(format);
    ulong magnitude = value & (sign_bit(format) - 1);
    if (magnitude >= infinity_bits(format))
        return (struct number){1UL << 63, INFINITE_EXPONENT, is_negative,
                               magnitude > infinity_bits(format)};

    /* A 1 left in the exponent's field is the leading bit, which a subnormal number lacks. */
    int field = max((int)(magnitude >> format.fraction_bits), 1);
    ulong significand = magnitude - ((ulong)(field - 1) << format.fraction_bits);
    return normalize_number(is_negative, significand,
                            field - exponent_bias(format) - format.fraction_bits);
}

/* Rounds toward zero, and saturates. */
static ulong pack_integer(struct number number, struct format format)
{
    if (number.is_nan || number.exponent < 0)
        return 0;
    ulong whole = number.exponent < 64 ? number.significand >> (63 - number.exponent) : ULONG_MAX;
    if (number.is_negative)
        return format.is_signed ? -min(whole, sign_bit(format)) : 0;
    return min(whole, ULONG_MAX >> (64 - format.bits + format.is_signed));
}

/* Rounds to nearest, and a tie to even. */
static ulong pack_float(struct number number, struct format format)
{
    ulong sign = number.is_negative ? sign_bit(format) : 0;
    int bias = exponent_bias(format);
    if (number.is_nan)
        return sign | infinity_bits(format) | 1UL << (format.fraction_bits - 1);
    if (number.exponent > bias)
        return sign | infinity_bits(format);

    int exponent = max(number.exponent, 1 - bias);
    int dropped_bits = 63 - format.fraction_bits + exponent - number.exponent;
    if (number.significand == 0 || dropped_bits > 64)
        return sign;
    /* In two steps, because a shift by 64 is a shift by 0. */
    ulong kept = number.significand >> 1 >> (dropped_bits - 1);
    ulong dropped = number.significand << (64 - dropped_bits);
    if ((dropped | (kept & 1)) > 1UL << 63)
        kept++;
    /* The leading bit, and any carry from rounding, add to the exponent's field. */
    return sign | (((ulong)(exponent + bias - 1) << format.fraction_bits) + kept);
}

static ulong convert_part(ulong value, struct format from, struct format to)
{
    if (to.is_bool)
        return (from.fraction_bits ? value & ~sign_bit(from) : value) != 0;
    if (from.fraction_bits == to.fraction_bits)
        return from.fraction_bits ? value : widen_integer(value, from);
    struct number number =
        from.fraction_bits ? unpack_float(value, from) : unpack_integer(value, from);
    return to.fraction_bits ? pack_float(number, to) : pack_integer(number, to);
}

static void convert_element(global void *out, struct format to, global const void *in,
                            struct format from, ulong i)
{
    ulong real = load_bits(in, from.is_complex ? 2 * i : i, from.bits);
    ulong imag = from.is_complex ? load_bits(in, 2 * i + 1, from.bits) : 0;
    if (to.is_bool)
        real |= imag;
    store_bits(out, to.is_complex ? 2 * i : i, to.bits, convert_part(real, from, to));
    if (to.is_complex)
        store_bits(out, 2 * i + 1, to.bits, convert_part(imag, from, to));
}

kernel void convert(global void *out, uint out_type, global const void *in, uint in_type, ulong n)
{
    if (min(out_type, in_type) < TYPE_BOOL || max(out_type, in_type) > TYPE_C128)
        return;
    struct format to = format_of(out_type);
    struct format from = format_of(in_type);
    for (ulong i = get_global_id(0); i < n; i += get_global_size(0)) {
        /* The commonest pair has an instruction for each direction. */
        if (in_type == TYPE_F32 && out_type == TYPE_F16)
            vstore_half(((global const float *)in)[i], i, (global half *)out);
        else if (in_type == TYPE_F16 && out_type == TYPE_F32)
            ((global float *)out)[i] = vload_half(i, (global const half *)in);
        else
            convert_element(out, to, in, from, i);
    }
}
