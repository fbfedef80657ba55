/* The address spaces of a lowered module. They are NVIDIA's, and on a CPU all are one memory. */
#pragma once

enum lowered_space {
    LOWERED_SPACE_GENERIC = 0, /* private memory too */
    LOWERED_SPACE_GLOBAL = 1,  /* constant memory too */
    LOWERED_SPACE_LOCAL = 3,
};
