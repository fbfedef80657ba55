#include "daemon/demangle/demangle.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "proto/base/text.h"
#include "proto/base/util.h"

/* A name of a few hundred bytes can stand for gigabytes of text. The rest is left out. */
#define MAX_TEXT_BYTES 32768

#define TYPE_PREFIX "_ZTS" /* DPC++ names a kernel by the typeinfo name of a class or a lambda */
#define HASH_BYTES (sizeof " @123456" - 1)

struct demangled {
    char text[MAX_TEXT_BYTES + 1];
    size_t size;
    bool abridged;
    jmp_buf full;
};

/* ---- Demangling ---- */

/* This form of the demangler allocates nothing, so a jump out of it leaks nothing. */
static void append_piece(const char *piece, size_t size, void *data)
{
    struct demangled *out = data;
    size_t taken = MIN(size, MAX_TEXT_BYTES - out->size);
    memcpy(out->text + out->size, piece, taken);
    out->size += taken;
    out->text[out->size] = '\0';
    if (taken < size) {
        out->abridged = true;
        longjmp(out->full, 1);
    }
}

/* The demangler's own limit on recursion would refuse every name of over 1,024 bytes. */
static bool demangle(const char *mangled, struct demangled *out)
{
    out->size = 0;
    out->abridged = false;
    if (setjmp(out->full) != 0)
        return true;
    int options = DMGL_PARAMS | DMGL_TYPES | DMGL_NO_RECURSE_LIMIT;
    return cplus_demangle_v3_callback(mangled, options, append_piece, out) && out->size > 0;
}

/* ---- Abridging the name of a type. Each step works in place, and never adds to the text. ---- */

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static void replace_all(char *text, const char *old, const char *shorter)
{
    char *out = text;
    while (*text) {
        if (starts_with(text, old)) {
            text += strlen(old);
            out = mempcpy(out, shorter, strlen(shorter));
        } else {
            *out++ = *text++;
        }
    }
    *out = '\0';
}

/* Empties every pair of parentheses. Returns whether any held something. */
static bool drop_parameters(char *text)
{
    char *out = text;
    size_t depth = 0;
    bool dropped = false;
    for (; *text; text++) {
        depth -= *text == ')' && depth > 0;
        if (depth == 0)
            *out++ = *text;
        else
            dropped = true;
        depth += *text == '(';
    }
    *out = '\0';
    return dropped;
}

/* Whether a template argument is a name that the program chose. */
static bool is_programs_own(const char *argument)
{
    static const char *const others[] = {
        "sycl", "std",  "void",  "bool",   "char", "signed", "unsigned", "short",
        "int",  "long", "float", "double", "true", "false",  "_Float16",
    };
    for (size_t i = 0; i < LENGTH(others); i++) {
        if (!starts_with(argument, others[i]))
            continue;
        char next = argument[strlen(others[i])];
        if (!isalnum((unsigned char)next) && next != '_')
            return false;
    }
    return isalpha((unsigned char)argument[0]) || argument[0] == '_';
}

static size_t argument_length(const char *argument)
{
    size_t length = 0;
    for (size_t depth = 0; argument[length]; length++) {
        char c = argument[length];
        if (depth == 0 && (c == ',' || c == '>'))
            break;
        depth += (c == '<') - (c == '>');
    }
    while (length > 0 && argument[length - 1] == ' ')
        length--;
    return length;
}

/*
 * SYCL wraps a program's kernel in templates of its own, with many arguments. This keeps the
 * outermost template, and of all the arguments inside it those that the program named.
 */
static bool drop_library_arguments(char *text)
{
    char *first = strchr(text, '<');
    if (!starts_with(text, "sycl::") || !first)
        return false;
    char *out = first + 1;
    size_t size_before = strlen(text);
    for (char *at = first; *at; at++) {
        if (*at != '<' && !starts_with(at, ", "))
            continue;
        char *argument = at + (*at == '<' ? 1 : 2);
        if (!is_programs_own(argument))
            continue;
        size_t length = argument_length(argument);
        if (!argument[length])
            break;
        at = argument + length - 1;
        if (memmem(first + 1, (size_t)(out - first - 1), argument, length))
            continue;
        if (out > first + 1) {
            if (argument - out < 2)
                break;
            out = mempcpy(out, ", ", 2);
        }
        out = (char *)memmove(out, argument, length) + length;
    }
    if (out == first + 1)
        return false;
    memcpy(out, ">", sizeof ">");
    return strlen(text) + 1 < size_before; /* "> >" may have lost its space, and nothing else */
}

static void abridge_type(struct demangled *type)
{
    char *text = type->text;
    replace_all(text, "(anonymous namespace)::", "");
    replace_all(text, "sycl::_V1::", "sycl::");
    replace_all(text, "sycl::detail::", "sycl::");
    type->abridged |= drop_parameters(text);
    replace_all(text, "::operator()() const", "");
    replace_all(text, "{lambda()", "{lambda");
    type->abridged |= drop_library_arguments(text);
}

/* ---- The name ---- */

/* FNV-1a, folded to 24 bits. It is stored in the history, so it must never change. */
static uint32_t hash_of(const char *symbol)
{
    uint32_t hash = 2166136261U;
    for (; *symbol; symbol++)
        hash = (hash ^ (unsigned char)*symbol) * 16777619U;
    return (hash ^ (hash >> 24)) & 0xffffff;
}

bool demangle_kernel(const char *symbol, struct readable_name *name)
{
    struct demangled whole;
    bool is_type = starts_with(symbol, TYPE_PREFIX);
    if (!starts_with(symbol, "_Z") || strlen(symbol) > LIMIT_KERNEL_NAME_BYTES ||
        !demangle(is_type ? symbol + strlen(TYPE_PREFIX) : symbol, &whole))
        return false;
    if (is_type)
        abridge_type(&whole);
    if (!whole.abridged && strlen(whole.text) <= LIMIT_READABLE_NAME_BYTES) {
        text_copy(name->text, sizeof name->text, whole.text);
        return true;
    }
    const size_t room = LIMIT_READABLE_NAME_BYTES - HASH_BYTES;
    if (strlen(whole.text) > room)
        memcpy(whole.text + room - strlen("..."), "...", sizeof "...");
    snprintf(name->text, sizeof name->text, "%s @%06x", whole.text, hash_of(symbol));
    text_repair_utf8(name->text);
    return true;
}
