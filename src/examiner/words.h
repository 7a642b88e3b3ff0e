/* Guesses which words of a command or a script are paths. It knows no language, so it finds too
 * many, and the caller keeps those that name a file. No I/O. */
#pragma once

#include "lib/base/slice.h"
#include "lib/base/string_list.h"

/* Adds each word, and each quoted text with a space in it. Of `$VARIABLE/rest` it adds `/rest`. */
void words_of_script(struct slice text, struct strings *words);

/* The same for only the commands in a settings file of JSON, TOML or YAML. */
void words_of_settings(struct slice text, struct strings *words);

/* Whether a file of this name is run, or is only ever text for people and lists of versions. */
bool word_names_script(const char *word);
bool word_names_data(const char *word);
