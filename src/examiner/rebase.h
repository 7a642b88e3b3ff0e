#pragma once

/* The name of a file in `git_directory` that would make `git rebase --continue`, or the like, run
 * a command of its own; or NULL. A file that cannot be read counts. */
const char *rebase_find_commands(const char *git_directory);
