/* `box` itself holds only `run`, which makes it the supervisor, and `doctor`, which has to work
 * when the rest is not installed. */
#include <unistd.h>

#include "cli/verb.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/sys/helper.h"

int main(int argc, char **argv)
{
    const char *word = argc > 1 ? argv[1] : "";
    if (text_equal(word, "doctor"))
        return run_verb(&verb_doctor, argc - 1, argv + 1);
    int status =
        text_equal(word, "run") ? run_verb(&verb_run, argc - 1, argv + 1) : NEEDS_OTHER_VERBS;
    if (status != NEEDS_OTHER_VERBS)
        return status;

    struct error err;
    AUTO_FREE char *own = realpath(helper_box_program, NULL), *verbs = NULL;
    if (helper_locate("cli", "box-verbs", &verbs, &err) == 0) {
        argv[0] = own;
        execv(verbs, argv);
        error_system(&err, -errno, "cannot run %s", verbs);
    }
    log_error(&err);
    return EXIT_REFUSED;
}
