/* Lets a test move the supervisor's clock on, in place of waiting for restarts to back off. */
#include <uv.h>

#include "tests/sweep/board.h"

uint64_t real_uv_now(const uv_loop_t *loop) __asm__("__real_uv_now");
uint64_t wrap_uv_now(const uv_loop_t *loop) __asm__("__wrap_uv_now");

uint64_t wrap_uv_now(const uv_loop_t *loop)
{
    return real_uv_now(loop) + (board ? board->skipped_ms : 0);
}
