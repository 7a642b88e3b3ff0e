#include "cli/init/rule_writer.h"

#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "policy/value.h"

void append_pattern(struct buffer *out, const char *home, const char *path, const char *pattern)
{
    AUTO_FREE char *spelling = path_abbreviate(path, home);
    buffer_append_byte(out, '"');
    for (struct slice rest = slice_of_string(spelling); rest.len > 0;) {
        struct slice character = rest;
        bool is_valid = text_take_character(&rest, &(uint32_t){ 0 });
        character.len -= rest.len;
        if (!is_valid || !literal_append_pattern_part(out, character))
            buffer_append_byte(out, '*');
    }
    buffer_printf(out, "%s\"", pattern);
}
