#include "cli/init/outdated.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "config/config.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#define OLD_HEADER "# What runs in this box, and what each process is given. Written by `box init`"

/* NULL unless the box is outdated. */
static struct config *load_if_outdated(const char *config_file)
{
    /* To read a pipe here would leave nothing for the run. */
    if (file_type(config_file) != S_IFREG)
        return NULL;
    char head[2 * sizeof(OLD_HEADER)] = "";
    AUTO_CLOSE int fd = file_open(AT_FDCWD, config_file, O_RDONLY, 0, 0);
    AUTO_CONFIG struct config *config = NULL;
    struct error ignored;
    if (fd < 0 || pread(fd, head, sizeof(head) - 1, 0) < 0 || !strstr(head, OLD_HEADER) ||
        config_load_for_authoring(config_file, &config, &ignored) < 0 || !config->agent ||
        !config->agent->workspace)
        return NULL;
    return take_ptr(&config);
}

char *outdated_tell(const char *config_file, bool heeds_note)
{
    AUTO_CONFIG struct config *config = load_if_outdated(config_file);
    AUTO_FREE char *note = config ? path_join(config->box_dir, "private/told-to-renew") : NULL;
    if (!note || (heeds_note && access(note, F_OK) == 0))
        return NULL;
    /* Its name was PROJECT-AGENT. */
    const char *dash = strrchr(config->name, '-');
    AUTO_FREE char *directory = path_parent(config->file.path);
    AUTO_BUFFER struct buffer command = buffer_with_limit(ERROR_TEXT_MAX);
    buffer_append_string(&command, "cd ");
    text_append_shell_word(&command, config->agent->workspace);
    buffer_printf(&command, " && box init %s --renew --dir ", dash ? &dash[1] : "AGENT");
    text_append_shell_word(&command, directory);
    log_warning("an earlier `box init` wrote this box, so it lacks today's protections: more kinds "
                "of secret are open, and the agent can plant settings that run outside the box. "
                "To renew it, keeping its history and the old files: %s",
                buffer_string(&command));
    return take_ptr(&note);
}

void outdated_note_told(const char *note)
{
    /* If this fails, the next run says it again. */
    int fd = note ? file_open(AT_FDCWD, note, O_WRONLY | O_CREAT | O_EXCL, 0600, 0) : -1;
    fd_close(&fd);
}
