#include "supervisor/state/record.h"

#include <errno.h>
#include <inttypes.h>

#include "lib/base/memory.h"

enum {
    RECORD_VERSION = 1
};

/* Tells this program's records from those of others that use the same directory layout. */
#define FORMAT_LINE "format = \"box-linux-state\""

/* FNV-1a. It only has to notice an edit. */
static uint64_t digest(struct slice text)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < text.len; i++)
        hash = (hash ^ text.ptr[i]) * 0x100000001b3;
    return hash;
}

char *record_format(const struct config *config, const char *id)
{
    return string_format(FORMAT_LINE "\nversion = %d\nid = \"%s\"\nname = \"%s\"\n"
                                     "configuration = \"%016" PRIx64 "\"\npolicy = \"%016" PRIx64
                                     "\"\n",
                         RECORD_VERSION, id, config->name, digest(buffer_slice(&config->file.text)),
                         digest(buffer_slice(&config->policy.text)));
}

static bool take_id(struct slice line, char id[static BOX_ID_SIZE])
{
    struct slice value;
    if (!slice_skip_prefix(&line, "id = \"") || !slice_take_until(&line, '"', &value) ||
        value.len != BOX_ID_SIZE - 1)
        return false;
    memcpy(id, value.ptr, value.len);
    id[value.len] = '\0';
    return slice_skip_prefix(&value, "box-") &&
           strspn(&id[strlen("box-")], "0123456789abcdef") == value.len;
}

int record_parse(struct slice text, char id[static BOX_ID_SIZE], struct error *err)
{
    bool is_ours = false, has_id = false;
    unsigned long version = 0;
    for (struct slice line; slice_take_until(&text, '\n', &line);) {
        is_ours |= slice_is(line, FORMAT_LINE);
        has_id = has_id || take_id(line, id);
        if (version == 0 && slice_skip_prefix(&line, "version = ")) {
            AUTO_FREE char *digits = string_copy_n((const char *)line.ptr, line.len);
            version = strtoul(digits, NULL, 10);
        }
    }
    if (version > 0 && (!is_ours || version > RECORD_VERSION))
        return error_set(err, -EPROTO,
                         "box record is version %lu%s, but this build understands %d; select an "
                         "empty `box_dir`, or remove the stale box state before the next run",
                         version, version == RECORD_VERSION ? " of another program" : "",
                         RECORD_VERSION);
    return version > 0 && has_id ? 0 : -EBADMSG;
}
