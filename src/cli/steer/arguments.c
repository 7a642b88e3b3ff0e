#include "cli/steer/arguments.h"

#include "policy/codec.h"
#include "supervisor/operator/protocol.h"

#define NOT_SHOWN "(cannot be shown)"

static void append_value(struct buffer *out, struct value value)
{
    if (value.kind == VALUE_SET || value.kind == VALUE_RECORD) {
        bool is_set = value.kind == VALUE_SET;
        buffer_append_byte(out, is_set ? '[' : '{');
        for (size_t i = 0; i < value.len; i++) {
            buffer_append_string(out, i ? ", " : "");
            if (!is_set) {
                literal_append_string(out, value.fields[i].name);
                buffer_append_string(out, ": ");
            }
            append_value(out, is_set ? value.items[i] : value.fields[i].value);
        }
        buffer_append_byte(out, is_set ? ']' : '}');
    } else if (value.kind == VALUE_STRING || value.kind == VALUE_ENTITY) {
        literal_append_string(out,
                              value.kind == VALUE_STRING ? value_bytes(value) : entity_id(value));
    } else if (value.kind == VALUE_BOOL) {
        buffer_append_string(out, value.number ? "true" : "false");
    } else if (value.kind == VALUE_LONG) {
        buffer_printf(out, "%lld", (long long)value.number);
    } else if (value.kind == VALUE_DECIMAL) {
        buffer_printf(out, "%.4f", (double)value.number / 10000);
    } else {
        buffer_append_string(out, value_is_missing(value) ? "(missing)" : NOT_SHOWN);
    }
}

char *arguments_show(struct slice encoded)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_BUFFER struct buffer text = buffer_with_limit(OPERATOR_MESSAGE_MAX);
    append_value(&text, value_decode(&encoded, &arena));
    return string_copy(text.overflowed ? NOT_SHOWN : buffer_string(&text));
}
