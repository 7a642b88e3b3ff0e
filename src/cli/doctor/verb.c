#include <signal.h>

#include "cli/doctor/doctor.h"
#include "cli/verb.h"

static int run(int argc, char **argv, struct error *err)
{
    if (argc > 1)
        return error_set(err, -EINVAL_USAGE, "unexpected argument %s", argv[1]);
    /* An ignored SIGCHLD is inherited, and would lose the probes' statuses. */
    signal(SIGCHLD, SIG_DFL);
    return doctor_examine() ? 0 : EXIT_REFUSED;
}

const struct verb verb_doctor = {
    .name = "doctor",
    .arguments = "",
    .summary = "Probe what Box needs of this machine, and give each remedy",
    .details = "It tries each kernel feature and program, then runs a trial box in a temporary\n"
               "directory. The status is 0 if Box can run here, and 1 if not.\n",
    .run = run,
};
