#include "cli/choice.h"

#include "cli/verb.h"
#include "config/reader.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

enum {
    OPTION_WORD = 1, /* what getopt_long() returns for a word that is no option */
};

static int take_name(const char **name, const char *kind, struct error *err)
{
    if (!consists_of(optarg, ASCII_ALPHANUMERICS "_-") || optarg[0] == '-' ||
        strlen(optarg) > BOX_NAME_BYTES_MAX)
        return error_set(err, -EINVAL_USAGE, "%s is at most %d of A-Z a-z 0-9 _ -, not \"%s\"",
                         kind, BOX_NAME_BYTES_MAX, optarg);
    *name = optarg;
    return 0;
}

int choice_take_option(struct box_choice *choice, int option, char **argv, struct error *err)
{
    int r = 0;
    if (option == 'c')
        choice->config_file = optarg;
    else if (option == 'n')
        r = take_name(&choice->name, "a box's name", err);
    else if (option != OPTION_WORD)
        r = verb_refuse_option(option, argv, err);
    else if (choice->agent || choice->config_file)
        r = error_set(err, -EINVAL_USAGE, "unexpected argument \"%s\"", optarg);
    else
        r = take_name(&choice->agent, "an agent's name", err);
    if (r == 0 && choice->config_file && (choice->agent || choice->name))
        return error_set(err, -EINVAL_USAGE, "--config takes the place of AGENT and --name");
    return r;
}

int choice_take_rest(int argc, char **argv, struct strings *words, struct error *err)
{
    for (int i = optind; i < argc; i++) {
        if (!words)
            return error_set(err, -EINVAL_USAGE, "unexpected argument \"%s\"", argv[i]);
        if (!text_is_utf8(slice_of_string(argv[i])))
            return error_set(err, -EINVAL_USAGE, "the argument \"%s\" is not UTF-8", argv[i]);
        strings_add(words, argv[i]);
    }
    return 0;
}

int choice_find_box(const struct box_choice *choice, struct found_box *box, struct error *err)
{
    if (choice->config_file) {
        AUTO_BUFFER struct buffer words = buffer_with_limit(ERROR_TEXT_MAX);
        buffer_append_string(&words, "--config ");
        text_append_shell_word(&words, choice->config_file);
        box->config_file = string_copy(choice->config_file);
        box->words = string_copy(buffer_string(&words));
        return 0;
    }
    AUTO(project_done) struct project project = { 0 };
    int r = project_locate(&project, err);
    if (r < 0)
        return r;
    if (!project_find_box(&project, choice, box)) {
        AUTO_FREE char *words = string_format("%s%s%s", choice->agent ?: "AGENT",
                                              choice->name ? " --name " : "", choice->name ?: "");
        return error_set(err, choice->agent || choice->name ? -ENOENT : -EINVAL_USAGE,
                         "%s has no %sbox; `box run %s` makes one, and --config names any other",
                         project.top, choice->agent || choice->name ? "such " : "", words);
    }
    if (box->has_rivals)
        log_notice("of this project's boxes, `%s` ran last", box->words);
    return 0;
}

int choice_read(int argc, char **argv, struct box_choice *choice, struct strings *words,
                struct error *err)
{
    static const struct option known[] = { CHOICE_OPTIONS, { 0 } };
    int r = 0;
    for (int option;
         r == 0 && (option = getopt_long(argc, argv, CHOICE_OPTION_STRING, known, NULL)) != -1;)
        r = choice_take_option(choice, option, argv, err);
    return r < 0 ? r : choice_take_rest(argc, argv, words, err);
}

int choice_read_box(int argc, char **argv, struct found_box *box, struct error *err)
{
    struct box_choice choice = { 0 };
    int r = choice_read(argc, argv, &choice, NULL, err);
    return r < 0 ? r : choice_find_box(&choice, box, err);
}

char *choice_as_options(const char *words)
{
    return string_format("%s%s", words[0] == '-' ? "" : "--agent ", words);
}
