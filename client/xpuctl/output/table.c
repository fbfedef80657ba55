#include "client/xpuctl/output/table.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "client/xpuctl/output/date_time.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

#define GAP 2

void table_init(struct table *table, const struct column *columns, size_t count)
{
    *table = (struct table){.columns = columns, .column_count = count};
    for (size_t i = 0; i < count; i++) {
        table_add(table, "%s", columns[i].title);
        table_set_tone(table, TONE_HEADING);
    }
}

void table_fini(struct table *table)
{
    for (size_t i = 0; i < table->cell_count; i++)
        free(table->cells[i].text);
    free(table->cells);
    *table = (struct table){0};
}

static bool add_text(struct table *table, const char *text)
{
    if (table->cell_count == table->capacity) {
        size_t capacity = 2 * table->capacity + 64;
        struct cell *cells = reallocarray(table->cells, capacity, sizeof *cells);
        if (!cells)
            return false;
        table->cells = cells;
        table->capacity = capacity;
    }
    char *cell = terminal_escape(text[0] ? text : "-");
    if (cell)
        table->cells[table->cell_count++] = (struct cell){cell, TONE_PLAIN};
    return cell != NULL;
}

void table_add(struct table *table, const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    if (vasprintf(&text, format, args) < 0)
        text = NULL;
    va_end(args);
    if (!text || !add_text(table, text))
        table->out_of_memory = true;
    free(text);
}

void table_set_tone(struct table *table, enum tone tone)
{
    if (table->cell_count > 0)
        table->cells[table->cell_count - 1].tone = tone;
}

void table_add_time(struct table *table, int64_t unix_ns)
{
    table_add(table, "%s", date_time_text(unix_ns).text);
}

bool table_print(const struct table *table, FILE *out, struct failure *failure)
{
    int *widths = table->out_of_memory ? NULL : calloc(table->column_count, sizeof *widths);
    if (!widths)
        return fail_no_memory(failure);
    for (size_t i = 0; i < table->cell_count; i++) {
        int width = (int)terminal_text_width(table->cells[i].text);
        widths[i % table->column_count] = MAX(widths[i % table->column_count], width);
    }

    for (size_t i = 0; i < table->cell_count; i++) {
        size_t column = i % table->column_count;
        int padding = widths[column] - (int)terminal_text_width(table->cells[i].text);
        int before = table->columns[column].alignment == ALIGN_RIGHT ? padding : 0;
        fprintf(out, "%*s", before, "");
        terminal_write(out, table->cells[i].tone, table->cells[i].text);
        if (column + 1 == table->column_count)
            fputc('\n', out);
        else
            fprintf(out, "%*s", padding - before + GAP, "");
    }
    free(widths);
    return true;
}
