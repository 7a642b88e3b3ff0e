#include "cli/changes/options.h"

#include <locale.h>

#include "cli/changes/survey.h"

enum {
    PLAIN_WORD = 1 /* from getopt_long() */
};

int options_open_survey(int argc, char **argv, const struct option *known, struct survey *survey,
                        struct error *err)
{
    /* For the widths of characters. */
    setlocale(LC_CTYPE, "C.UTF-8");
    struct box_choice choice = { 0 };
    const char *run_word = NULL;
    AUTO_STRINGS struct strings paths = { 0 };
    int r = 0;
    for (int option;
         r == 0 && (option = getopt_long(argc, argv, CHOICE_OPTION_STRING, known, NULL)) != -1;) {
        if (option == 'r')
            run_word = optarg;
        else if (option == PLAIN_WORD)
            strings_add(&paths, optarg);
        else if (option != 0)
            r = choice_take_option(&choice, option == 'a' ? PLAIN_WORD : option, argv, err);
    }
    for (int i = optind; i < argc; i++)
        strings_add(&paths, argv[i]);
    return r < 0 ? r : survey_open(survey, &choice, run_word, &paths, err);
}
