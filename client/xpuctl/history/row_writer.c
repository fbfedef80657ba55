#include "client/xpuctl/history/row_writer.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base/text.h"
#include "proto/base/util.h"

#define SIGNIFICANT_DIGITS 6

bool format_from_options(const struct cli_options *options, enum format *format,
                         struct failure *failure)
{
    if (options->given[OPTION_JSON] && options->given[OPTION_CSV])
        return fail(failure, INVALID_ARGUMENT, "give --json or --csv, not both");
    if (options->given[OPTION_JSON])
        *format = FORMAT_JSON;
    else
        *format = options->given[OPTION_CSV] ? FORMAT_CSV : FORMAT_TABLE;
    return true;
}

/*
 * A spreadsheet may skip white space, and take a full-width sign for the ASCII one. The apostrophe
 * is listed so that a reader can always take the first one away.
 */
static bool may_start_formula(const char *text)
{
    static const char *const starts[] = {"=",  "+", "-",      "@",      " ",      "\t",
                                         "\n", "'", "\uff1d", "\uff0b", "\uff0d", "\uff20"};
    for (size_t i = 0; i < LENGTH(starts); i++) {
        if (strncmp(text, starts[i], strlen(starts[i])) == 0)
            return true;
    }
    return false;
}

/*
 * Writes a CSV cell. It is escaped even for a pipe or a file, since `head` or `cat` may pass it on
 * to a terminal.
 */
static bool write_csv_text(FILE *out, const char *text)
{
    char *copy = strdup(text);
    if (!copy)
        return false;
    /* Some spreadsheets split at semicolons and tabs too. */
    bool quoted = strpbrk(text, "\",\n;\t") != NULL;
    if (quoted)
        fputc('"', out);
    if (may_start_formula(text))
        fputc('\'', out);
    for (char *rest = copy; rest;) {
        text_write_escaped(out, strsep(&rest, "\""), true);
        if (rest)
            fputs("\"\"", out);
    }
    if (quoted)
        fputc('"', out);
    free(copy);
    return true;
}

static void write_csv_header(FILE *out, json_t *row)
{
    const char *separator = "";
    for (void *at = json_object_iter(row); at; at = json_object_iter_next(row, at)) {
        fprintf(out, "%s%s", separator, json_object_iter_key(at));
        separator = ",";
    }
    fputs("\r\n", out);
}

static bool add_csv(const struct row_writer *writer, json_t *row)
{
    if (!writer->begun)
        write_csv_header(writer->out, row);
    const char *separator = "";
    for (void *at = json_object_iter(row); at; at = json_object_iter_next(row, at)) {
        const json_t *value = json_object_iter_value(at);
        fputs(separator, writer->out);
        separator = ",";
        if (json_is_integer(value))
            fprintf(writer->out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
        else if (json_is_real(value))
            fprintf(writer->out, "%.*g", SIGNIFICANT_DIGITS, json_real_value(value));
        else if (json_is_string(value) && !write_csv_text(writer->out, json_string_value(value)))
            return false;
    }
    fputs("\r\n", writer->out);
    return true;
}

static bool add_json(const struct row_writer *writer, const json_t *row)
{
    char *text = json_dumps(row, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(SIGNIFICANT_DIGITS));
    if (!text)
        return false;
    fprintf(writer->out, "%s\n  %s", writer->begun ? "," : "[", text);
    free(text);
    return true;
}

bool row_writer_add(struct row_writer *writer, json_t *row, struct failure *failure)
{
    bool ok = row && (writer->format == FORMAT_CSV ? add_csv(writer, row) : add_json(writer, row));
    writer->begun = true;
    json_decref(row);
    return ok || fail_no_memory(failure);
}

bool row_writer_end(struct row_writer *writer, json_t *sample, struct failure *failure)
{
    if (!sample)
        return fail_no_memory(failure);
    if (writer->format == FORMAT_JSON)
        fputs(writer->begun ? "\n]\n" : "[]\n", writer->out);
    else if (!writer->begun)
        write_csv_header(writer->out, sample);
    json_decref(sample);
    return true;
}
