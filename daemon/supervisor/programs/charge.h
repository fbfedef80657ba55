/*
 * What a program is charged: the memory that it claims, and the memory that no call shows, such as
 * its contexts, code and stacks. That part is an estimate at first. Then it is the difference to
 * the driver's figure for the process, which comes once a second.
 *
 * A program may say that it holds more than its limits allow, and is charged that only as far as
 * the driver's figure bears it out.
 */
#pragma once

#include "daemon/supervisor/programs/program.h"

/* By how much the message would raise the program's charge. */
uint64_t program_growth(const struct program *program, const Xpud__ChargeProgram *message);

/* Takes the message's amounts for the program's, if they fit or it holds them already. */
bool program_charge(struct program *program, const Xpud__ChargeProgram *message,
                    struct failure *failure);

/* Follows the driver's figure, if there is a new one. */
void program_check_figure(struct program *program);

void program_refund(struct program *program);
