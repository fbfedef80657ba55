#include "tests/sweep/rig.h"

#include <stdio.h>
#include <stdlib.h>

#include "proto/base/util.h"

/*
 * How far to advance the supervisor's clock: longer than it remembers a fault, and shorter than it
 * keeps an unused worker.
 */
#define HEALTHY_SPELL_MS 90000

/* A worker in the sandbox could not see the board. */
static struct path write_config(const char *driver_timeout)
{
    char text[128];
    snprintf(text, sizeof text, "[daemon]\nsandbox = off\ndriver_timeout = %s\n", driver_timeout);
    return test_write_text("xpud.conf", text);
}

void rig_start(struct daemon *daemon, const char *driver_timeout)
{
    static const struct sweep_board blank;
    struct path board_path = test_write_file("board", &blank, sizeof blank);
    board_attach(board_path.text, TARGET_LIBRARY);

    daemon_init(daemon, "faulty");
    daemon->program = test_build_path("tests/faulty/bin/xpud");
    setenv(BOARD_VARIABLE, board_path.text, 1);
    daemon_start(daemon, (const char *[]){"--config", write_config(driver_timeout).text, NULL});
    unsetenv(BOARD_VARIABLE);
}

void rig_arm(const struct fault *fault)
{
    board->fault = *fault;
    board->calls = 0;
    board->fired = false;
    board->fired_at[0] = '\0';
    board->armed = true;
}

void rig_disarm(void)
{
    board->armed = false;
}

void rig_forgive_restarts(void)
{
    board->skipped_ms += HEALTHY_SPELL_MS;
}
