#include "supervisor/commands/shell_programs.h"

#include <string.h>

#include "config/config.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/wire/shim.h"

/* A file with more names than this is a multi-call program, such as BusyBox. */
enum {
    SYNONYMS_MAX = 8
};

static const char standard_names[] =
    "bash sh python3 "
    /* coreutils */
    "[ arch b2sum base32 base64 basename basenc cat chgrp chmod chown cksum comm cp csplit cut "
    "date "
    "dd df dir dircolors dirname du echo env expand expr factor false fmt fold groups head hostid "
    "hostname id install join kill link ln logname ls md5sum mkdir mkfifo mknod mktemp mv nice nl "
    "nohup nproc numfmt od paste pathchk pinky pr printenv printf ptx pwd readlink realpath rm "
    "rmdir "
    "seq sha1sum sha224sum sha256sum sha384sum sha512sum shred shuf sleep sort split stat stdbuf "
    "stty sum sync tac tail tee test timeout touch tr true truncate tsort tty uname unexpand uniq "
    "unlink users vdir wc who whoami yes "
    /* findutils, diffutils, grep and gzip */
    "find xargs cmp diff diff3 sdiff grep egrep fgrep rgrep gzip gunzip zcat zcmp zdiff zegrep "
    "zfgrep zgrep "
    "sed awk gawk mawk tar patch file which jq rg curl lua";

char *system_program_path(const char *name)
{
    static const char *const directories[] = { "/usr/bin", "/bin" };
    char *path = NULL;
    for (size_t i = 0; i < ARRAY_LEN(directories) && !path; i++) {
        AUTO_FREE char *spelled = path_join(directories[i], name);
        path = realpath(spelled, NULL);
    }
    return path;
}

void shell_programs_add(struct shell_programs *programs, const char *name, const char *path)
{
    strings_add(&programs->paths, path);
    strings_add(&programs->names, name);
}

void shell_programs_add_standard(struct shell_programs *programs)
{
    AUTO_STRINGS struct strings names = { 0 };
    strings_split(&names, standard_names, ' ');
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = system_program_path(names.items[i]);
        if (path)
            shell_programs_add(programs, names.items[i], path);
    }
}

void shell_programs_list_names(const struct config *config, struct strings *names)
{
    strings_split(names, standard_names, ' ');
#define ADD_BUILTIN(symbol, name) strings_add(names, name);
    SHELL_DECIDED_BUILTINS(ADD_BUILTIN)
#undef ADD_BUILTIN
    for (size_t i = 0; i < config->shell_programs.count; i++)
        strings_add(names, path_last_name(config->shell_programs.items[i]));
    if (config->agent)
        strings_add(names, path_last_name(config->agent->command.items[0]));
}

void shell_programs_done(struct shell_programs *programs)
{
    strings_done(&programs->paths);
    strings_done(&programs->names);
}

const char *shell_programs_name(const struct shell_programs *programs, const char *path,
                                const char *argv0)
{
    const char *first = NULL, *asked = NULL, *own = NULL;
    size_t count = 0;
    for (size_t i = 0; i < programs->paths.count; i++) {
        const char *name = programs->names.items[i];
        if (!text_equal(programs->paths.items[i], path))
            continue;
        first = count++ ? first : name;
        own = path_last_name(programs->paths.items[i]);
        if (argv0 && text_equal(name, path_last_name(argv0)))
            asked = name;
    }
    return count <= SYNONYMS_MAX ? first : asked ?: own;
}
