#include "daemon/supervisor/sandbox/command.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool add_word(struct sandbox_command *command, const char *word)
{
    char **args = reallocarray(command->args, command->count + 2, sizeof *args);
    if (!args)
        return false;
    command->args = args;
    args[command->count] = strdup(word);
    if (!args[command->count])
        return false;
    args[++command->count] = NULL;
    return true;
}

void command_add(struct sandbox_command *command, ...)
{
    va_list words;
    va_start(words, command);
    for (const char *word; (word = va_arg(words, const char *));)
        command->incomplete |= !add_word(command, word);
    va_end(words);
}

void command_add_number(struct sandbox_command *command, unsigned long long number)
{
    char text[24];
    snprintf(text, sizeof text, "%llu", number);
    command_add(command, text, NULL);
}

void command_fini(struct sandbox_command *command)
{
    for (size_t i = 0; i < command->count; i++)
        free(command->args[i]);
    free(command->args);
    *command = (struct sandbox_command){0};
}
