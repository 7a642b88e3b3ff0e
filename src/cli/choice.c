#include "cli/choice.h"

#include <getopt.h>

#include "cli/verb.h"
#include "config/reader.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

enum {
    OPTION_WORD = 1,  /* what getopt_long() returns for a word that is no option */
    OPTION_OWN = 256, /* plus the index among the verb's own */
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

static int take_choice(const struct verb *verb, struct box_choice *choice, int option,
                       struct error *err)
{
    int r = 0;
    if (option == 'c')
        choice->config_file = optarg;
    else if (option == 'n')
        r = take_name(&choice->name, "a box's name", err);
    else if (choice->agent || choice->config_file || !(verb->grammar & TAKES_AGENT))
        r = error_set(err, -EINVAL_USAGE, "unexpected argument \"%s\"", optarg);
    else
        r = take_name(&choice->agent, "an agent's name", err);
    if (r == 0 && choice->config_file && (choice->agent || choice->name))
        return error_set(err, -EINVAL_USAGE, "--config takes the place of AGENT and --name");
    return r;
}

static int take_option(const struct verb *verb, struct verb_call *call, int option,
                       const char *word, struct error *err)
{
    const struct verb_option *own =
        option >= OPTION_OWN ? &verb->options[option - OPTION_OWN] : NULL;
    if (option == ':' || option == '?')
        return error_set(err, -EINVAL_USAGE,
                         option == ':' ? "%s needs a value" : "unknown option %s", word);
    if (own && own->flag)
        *own->flag = true;
    else if (own && own->value)
        *own->value = optarg;
    else if (own || (option == OPTION_WORD && (verb->grammar & TAKES_WORDS)))
        strings_add(own ? own->values : &call->words, optarg);
    else
        return take_choice(verb, &call->choice, option, err);
    return 0;
}

static struct option *list_options(const struct verb *verb)
{
    struct option *known = NULL;
    size_t count = 0;
    if (verb->grammar & TAKES_CONFIG)
        *ARRAY_APPEND(known, count) = (struct option){ "config", required_argument, NULL, 'c' };
    if (verb->grammar & TAKES_AGENT)
        *ARRAY_APPEND(known, count) = (struct option){ "name", required_argument, NULL, 'n' };
    if ((verb->grammar & TAKES_AGENT) && (verb->grammar & TAKES_WORDS))
        *ARRAY_APPEND(known, count) = (struct option){ "agent", required_argument, NULL, 'a' };
    for (int i = 0; verb->options && verb->options[i].name; i++)
        *ARRAY_APPEND(known, count) =
            (struct option){ verb->options[i].name, !verb->options[i].flag, NULL, OPTION_OWN + i };
    ARRAY_APPEND(known, count)->name = NULL;
    return known;
}

int verb_call_read(const struct verb *verb, int argc, char **argv, struct verb_call *call,
                   struct error *err)
{
    AUTO_FREE struct option *known = list_options(verb);
    for (int option; (option = getopt_long(argc, argv, "-:", known, NULL)) != -1;) {
        bool is_stray = verb->stray_advice && (call->choice.agent || call->choice.config_file) &&
                        (option == OPTION_WORD || option == '?');
        int r = take_option(verb, call, option, argv[optind - 1], err);
        if (r < 0)
            return is_stray ? error_wrap(err, r, "%s", verb->stray_advice) : r;
    }
    for (int i = optind; i < argc; i++) {
        if (!(verb->grammar & (TAKES_WORDS | TAKES_COMMAND)))
            return error_set(err, -EINVAL_USAGE, "unexpected argument \"%s\"", argv[i]);
        if ((verb->grammar & TAKES_COMMAND) && !text_is_utf8(slice_of_string(argv[i])))
            return error_set(err, -EINVAL_USAGE, "the argument \"%s\" is not UTF-8", argv[i]);
        strings_add(&call->words, argv[i]);
    }
    return 0;
}

static int find_box(struct verb_call *call, bool is_for_run, struct error *err)
{
    const struct box_choice *choice = &call->choice;
    struct found_box *box = &call->box;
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
    bool is_own = project_find_box(&project, choice, box);
    if (!is_own && !project_find_outer_box(&project, choice, box)) {
        AUTO_FREE char *words = string_format("%s%s%s", choice->agent ?: "AGENT",
                                              choice->name ? " --name " : "", choice->name ?: "");
        return error_set(err, choice->agent || choice->name ? -ENOENT : -EINVAL_USAGE,
                         "%s has no %sbox; `box run %s` makes one, and --config names any other",
                         project.top, choice->agent || choice->name ? "such " : "", words);
    }
    /* An agent can make a repository, and must not get out of its policy that way. Nor does a run
     * get the wider reach of the outer project unasked. */
    if (!is_own && is_for_run)
        return error_set(err, -EEXIST,
                         "%s is a repository inside %s, which has a box; run that from there, or "
                         "give this one its own with `box init %s`",
                         project.top, box->top, box->words);
    if (!is_own)
        log_notice("this repository has no such box, so that of %s is used", box->top);
    if (box->has_rivals)
        log_notice("of this project's boxes, `%s` ran last", box->words);
    return 0;
}

int choice_find_box(struct verb_call *call, struct error *err)
{
    return find_box(call, false, err);
}

int choice_find_box_to_run(struct verb_call *call, struct error *err)
{
    return find_box(call, true, err);
}

int choice_load_box(struct verb_call *call, __typeof__(config_load) *load, struct error *err)
{
    return choice_find_box(call, err) ?: load(call->box.config_file, &call->config, err);
}
