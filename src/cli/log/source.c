#include "cli/log/source.h"

#include <fcntl.h>

#include "config/config.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "supervisor/records/paths.h"

static int worth(const struct telemetry_target *target)
{
    if (!target || target->kind != TARGET_FILE)
        return 0;
    return (target->include & INCLUDE_DENY ? 2 : 0) + (target->include & INCLUDE_PERMIT ? 1 : 0);
}

static void read_latest_run_id(const struct config *config, struct record_source *source)
{
    AUTO_FREE char *path = path_join(config->box_dir, LATEST_RUN_FILE);
    AUTO_BUFFER struct buffer id = buffer_with_limit(RUN_ID_DIGITS);
    if (file_read(AT_FDCWD, path, &id) == 0 && id.len == RUN_ID_DIGITS)
        memcpy(source->latest_run_id, id.data, RUN_ID_DIGITS + 1);
}

int record_source_choose(const struct config *config, struct record_source *ret, struct error *err)
{
    if (config->target_count == 0) {
        *ret = (struct record_source){ .path = path_join(config->box_dir, DEFAULT_TARGET_FILE),
                                       .has_denials = true,
                                       .has_permits = true };
        return 0;
    }
    const struct telemetry_target *best = NULL;
    for (size_t i = 0; i < config->target_count; i++)
        if (worth(&config->targets[i]) > worth(best))
            best = &config->targets[i];
    if (!best)
        return error_set(err, -ENOENT,
                         "%s keeps no decisions in a file; add a [telemetry.<label>] table with "
                         "kind = \"file\"",
                         config->file_as_typed);
    *ret = (struct record_source){ .path = string_copy(best->destination),
                                   .box_name = config->name,
                                   .has_denials = best->include & INCLUDE_DENY,
                                   .has_permits = best->include & INCLUDE_PERMIT };
    if (!(best->include & INCLUDE_TRACE))
        read_latest_run_id(config, ret);
    return 0;
}
