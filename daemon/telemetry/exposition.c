#include "daemon/telemetry/exposition.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void write_escaped(FILE *out, const char *text, const char *special)
{
    for (;;) {
        size_t plain = strcspn(text, special);
        fwrite(text, 1, plain, out);
        text += plain;
        if (!*text)
            return;
        fputc('\\', out);
        fputc(*text == '\n' ? 'n' : *text, out);
        text++;
    }
}

static void write_number(FILE *out, double value)
{
    if (isnan(value)) {
        fputs("NaN", out);
    } else if (isinf(value)) {
        fputs(value > 0 ? "+Inf" : "-Inf", out);
    } else if (value == trunc(value) && fabs(value) <= 0x1p64) {
        fprintf(out, "%.0f", value);
    } else {
        char text[32];
        snprintf(text, sizeof text, "%.15g", value);
        if (strtod(text, NULL) != value)
            snprintf(text, sizeof text, "%.17g", value);
        fputs(text, out);
    }
}

void exposition_family(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# HELP %s ", name);
    write_escaped(out, help, "\\\n");
    fprintf(out, "\n# TYPE %s %s\n", name, type);
}

void exposition_sample(FILE *out, const char *name, const struct label *labels, size_t label_count,
                       double value)
{
    fputs(name, out);
    for (size_t i = 0; i < label_count; i++) {
        fputc(i ? ',' : '{', out);
        fputs(labels[i].name, out);
        fputs("=\"", out);
        write_escaped(out, labels[i].value, "\\\n\"");
        fputc('"', out);
    }
    fputs(label_count ? "} " : " ", out);
    write_number(out, value);
    fputc('\n', out);
}
