/* Where slabs lie, in every process that maps them. */
#pragma once

/*
 * The usual range for slabs. The 57 TiB from here are free in an ordinary process and under ASan.
 * They lie above where Linux puts libraries when the stack is unlimited, and below ASan's heap and
 * the program.
 */
#define WIDE_ADDRESSES_START 0x160000000000ULL

/*
 * TSan and MSan use all of the usual range. They leave the 276 GiB from here, which end 64 GiB
 * below where Linux loads programs. A client asks for them by giving this as its lowest address.
 */
#define NARROW_ADDRESSES_START 0x550000000000ULL
#define NARROW_ADDRESSES_END 0x554500000000ULL
