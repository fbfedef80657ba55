/*
 * Keeps PoCL's spare threads out of a run of narrow commands. PoCL 3.1 wakes every idle thread
 * twice for each launch, and they then fight over its locks for one work-group. A parked thread
 * sleeps inside a command of ours instead, until there is work for it. For the thread that is
 * handing commands to PoCL.
 */
#pragma once

/* Before each command goes to PoCL: how many threads it and the running ones can use. */
void parking_make_room(unsigned wanted);

/* PoCL has no command left. It does not call PoCL. */
void parking_end(void);
