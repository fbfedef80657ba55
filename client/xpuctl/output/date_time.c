#include "client/xpuctl/output/date_time.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "proto/base/util.h"

#define SECOND ((int64_t)NS_PER_S)
#define LAST_SECOND (INT64_MAX / SECOND - 1)

struct civil_time {
    struct tm parts;
    int64_t fraction_ns;
    bool has_zone;
    int zone_s; /* east of Greenwich */
};

/* The readers below move `*at` past what they take. */
static bool take(const char **at, const char *characters)
{
    if (!**at || !strchr(characters, **at))
        return false;
    ++*at;
    return true;
}

static bool take_digits(const char **at, int count, int highest, int *value)
{
    *value = 0;
    for (int i = 0; i < count; i++, ++*at) {
        if (!isdigit((unsigned char)**at))
            return false;
        *value = *value * 10 + (**at - '0');
    }
    return *value <= highest;
}

static bool take_date(const char **at, struct tm *parts)
{
    int year;
    int month;
    int day;
    if (!take_digits(at, 4, 9999, &year) || !take(at, "-") || !take_digits(at, 2, 12, &month) ||
        !take(at, "-") || !take_digits(at, 2, 31, &day))
        return false;
    *parts = (struct tm){.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    /* timegm moves a day that the month lacks into another month. */
    timegm(parts);
    return parts->tm_mon == month - 1;
}

static bool take_clock(const char **at, struct civil_time *time)
{
    int hour_digits = strspn(*at, "0123456789") == 1 ? 1 : 2;
    if (!take_digits(at, hour_digits, 23, &time->parts.tm_hour) || !take(at, ":") ||
        !take_digits(at, 2, 59, &time->parts.tm_min))
        return false;
    if (!take(at, ":"))
        return true;
    if (!take_digits(at, 2, 60, &time->parts.tm_sec))
        return false;
    if (!take(at, ".,"))
        return true;
    const char *first = *at;
    for (int64_t scale = SECOND / 10; isdigit((unsigned char)**at); ++*at, scale /= 10)
        time->fraction_ns += (**at - '0') * scale;
    return *at != first;
}

static bool read_zone(const char *at, struct civil_time *time)
{
    if (!*at)
        return true;
    time->has_zone = true;
    take(&at, " ");
    if (strcasecmp(at, "Z") == 0 || strcasecmp(at, "UTC") == 0)
        return true;
    int sign = *at == '-' ? -1 : 1;
    int hours;
    int minutes = 0;
    if (!take(&at, "+-") || !take_digits(&at, 2, 23, &hours))
        return false;
    if ((take(&at, ":") || *at) && !take_digits(&at, 2, 59, &minutes))
        return false;
    time->zone_s = sign * (hours * 60 + minutes) * 60;
    return !*at;
}

static bool read_civil_time(const char *text, int64_t now_ns, struct civil_time *time)
{
    time_t now = now_ns / SECOND;
    struct tm today;
    if (!localtime_r(&now, &today))
        return false;
    *time = (struct civil_time){
        .parts = {.tm_year = today.tm_year, .tm_mon = today.tm_mon, .tm_mday = today.tm_mday},
    };
    if (strcasecmp(text, "today") == 0)
        return true;
    if (strcasecmp(text, "yesterday") == 0) {
        time->parts.tm_mday--;
        return true;
    }
    const char *at = text;
    if (text[strspn(text, "0123456789")] == ':')
        return take_clock(&at, time) && !*at;
    if (!take_date(&at, &time->parts))
        return false;
    return !*at || (take(&at, "Tt ") && take_clock(&at, time) && read_zone(at, time));
}

bool date_time_parse_duration(const char *text, uint64_t *ns)
{
    return text[strspn(text, "0123456789. \t")] != '\0' && text_parse_duration(text, ns);
}

static bool read_time_ago(const char *text, uint64_t *ns)
{
    static const char suffix[] = " ago";
    *ns = 0;
    if (strcasecmp(text, "now") == 0)
        return true;
    char duration[64];
    size_t length = strlen(text);
    if (length > strlen(suffix) && strcasecmp(text + length - strlen(suffix), suffix) == 0)
        length -= strlen(suffix);
    if (length >= sizeof duration)
        return false;
    memcpy(duration, text, length);
    duration[length] = '\0';
    return date_time_parse_duration(duration, ns);
}

bool date_time_parse(const char *text, int64_t now_ns, int64_t *unix_ns, struct failure *failure)
{
    uint64_t ago_ns;
    if (read_time_ago(text, &ago_ns)) {
        *unix_ns = ago_ns < (uint64_t)now_ns ? now_ns - (int64_t)ago_ns : 1;
        return true;
    }
    struct civil_time time;
    if (!read_civil_time(text, now_ns, &time))
        return fail(failure, INVALID_ARGUMENT,
                    "'%.100s' is not a time; give how long ago (10min, 2h, 7d), a date or time "
                    "(14:30, 2026-03-01, 2026-03-01T14:30:00Z), now, today or yesterday",
                    text);
    time.parts.tm_isdst = -1;
    int64_t seconds = time.has_zone ? timegm(&time.parts) - time.zone_s : mktime(&time.parts);
    if (seconds > LAST_SECOND)
        return fail(failure, INVALID_ARGUMENT, "'%.100s' is too late: times end in April 2262",
                    text);
    *unix_ns = seconds < 0 ? 1 : MAX(seconds * SECOND + time.fraction_ns, 1);
    return true;
}

struct short_text date_time_text(int64_t unix_ns)
{
    struct short_text out = {""};
    time_t seconds = unix_ns / SECOND;
    struct tm parts;
    if (localtime_r(&seconds, &parts))
        strftime(out.text, sizeof out.text, "%F %T", &parts);
    return out;
}
