#include "daemon/code/ptx_convention.h"

#include "daemon/code/buffer.h"

char *ptx_entry_name(const char *kernel)
{
    struct buffer name = {0};
    buffer_add_text(&name, PTX_ENTRY_PREFIX);
    for (struct span rest = span_of_text(kernel); rest.size;) {
        buffer_add(&name, span_take_while(&rest, char_is_word));
        if (rest.size)
            buffer_printf(&name, "$%02x", (uint8_t)span_take(&rest, 1).start[0]);
    }
    if (name.failed)
        buffer_fini(&name);
    return (char *)name.blob.data;
}
