#include "client/xpuctl/doctor/findings.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "client/xpuctl/output/terminal.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

#define RESULT_COLUMNS 9
#define CHECK_COLUMNS 13

static const struct {
    const char *name;
    const char *title;
} sections[] = {
    [SECTION_MACHINE] = {"machine", "This machine, as this user sees it here (the daemon may see "
                                    "another)"},
    [SECTION_DAEMON] = {"daemon", "The daemon, by its own report"},
    [SECTION_SELF_TEST] = {"self_test", "Self-test through the daemon"},
};

static const struct {
    const char *name;
    const char *shown;
    enum tone tone;
} results[] = {
    [RESULT_INFO] = {"info", "", TONE_PLAIN},
    [RESULT_OK] = {"ok", "ok", TONE_GOOD},
    [RESULT_WARNING] = {"warning", "warning", TONE_WARNING},
    [RESULT_FAILED] = {"failed", "FAILED", TONE_BAD},
};

void findings_init(struct findings *findings)
{
    *findings = (struct findings){.section = SECTION_MACHINE, .device = ANY_DEVICE};
}

void findings_fini(struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++) {
        free(findings->items[i].message);
        free(findings->items[i].advice);
    }
    free(findings->items);
    findings_init(findings);
}

void findings_add(struct findings *findings, enum result result, const char *check,
                  const char *format, ...)
{
    struct finding *items = reallocarray(findings->items, findings->count + 1, sizeof *items);
    if (!items) {
        findings->out_of_memory = true;
        return;
    }
    findings->items = items;
    struct finding *finding = &items[findings->count];
    *finding = (struct finding){findings->section, findings->device, check, result, NULL, NULL};
    va_list args;
    va_start(args, format);
    if (vasprintf(&finding->message, format, args) >= 0)
        findings->count++;
    else
        findings->out_of_memory = true;
    va_end(args);
}

void findings_advise(struct findings *findings, const char *format, ...)
{
    if (findings->out_of_memory)
        return;
    struct finding *finding = &findings->items[findings->count - 1];
    va_list args;
    va_start(args, format);
    if (vasprintf(&finding->advice, format, args) < 0) {
        finding->advice = NULL;
        findings->out_of_memory = true;
    }
    va_end(args);
}

size_t findings_count(const struct findings *findings, enum result result)
{
    size_t count = 0;
    for (size_t i = 0; i < findings->count; i++)
        count += findings->items[i].result == result;
    return count;
}

static void print_heading(const struct finding *finding, FILE *out)
{
    char title[128];
    const char *section = sections[finding->section].title;
    if (finding->section == SECTION_SELF_TEST && finding->device != ANY_DEVICE)
        snprintf(title, sizeof title, "%s, on device %u", section, finding->device);
    else
        snprintf(title, sizeof title, "%s", section);
    terminal_write(out, TONE_HEADING, title);
    fputc('\n', out);
}

static void print_finding(const struct finding *finding, FILE *out)
{
    const char *shown = results[finding->result].shown;
    fputs("  ", out);
    terminal_write(out, results[finding->result].tone, shown);
    fprintf(out, "%*s%-*s", RESULT_COLUMNS - (int)strlen(shown), "", CHECK_COLUMNS, finding->check);
    text_write_escaped(out, finding->message, false);
    fputc('\n', out);
    if (finding->advice) {
        fprintf(out, "  %*s-> ", RESULT_COLUMNS + CHECK_COLUMNS, "");
        text_write_escaped(out, finding->advice, false);
        fputc('\n', out);
    }
}

static bool share_heading(const struct finding *a, const struct finding *b)
{
    return a->section == b->section && (a->section != SECTION_SELF_TEST || a->device == b->device);
}

bool findings_print(struct findings *findings, FILE *out, struct failure *failure)
{
    for (; findings->printed < findings->count; findings->printed++) {
        const struct finding *finding = &findings->items[findings->printed];
        bool first = findings->printed == 0;
        if (first || !share_heading(finding - 1, finding)) {
            fputs(first ? "" : "\n", out);
            print_heading(finding, out);
        }
        print_finding(finding, out);
    }
    return !findings->out_of_memory || fail_no_memory(failure);
}

json_t *findings_json(const struct findings *findings)
{
    json_t *list = findings->out_of_memory ? NULL : json_array();
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        struct json_member members[] = {
            {"section", json_text(sections[finding->section].name)},
            {"check", json_text(finding->check)},
            {"device", json_unsigned_if(finding->device != ANY_DEVICE, finding->device)},
            {"result", json_text(results[finding->result].name)},
            {"message", json_text(finding->message)},
            {"advice", finding->advice ? json_text(finding->advice) : json_null()},
        };
        list = json_append(list, json_members(members, LENGTH(members)));
    }
    return list;
}
