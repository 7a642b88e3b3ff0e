#include <stdio.h>

#include "cli/steer/client.h"
#include "cli/verb.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/url/url.h"

static bool parse_port(struct slice digits, uint16_t *ret)
{
    AUTO_FREE char *text = string_format("any:%.*s", (int)digits.len, (const char *)digits.ptr);
    struct authority place;
    bool is_port = authority_parse(slice_of_string(text), 0, &place);
    *ret = is_port ? place.port : 0;
    return is_port;
}

static int run(int argc, char **argv, struct error *err)
{
    static const struct option known[] = { CHOICE_OPTIONS,
                                           { "agent", required_argument, NULL, 'a' },
                                           { "to-agent", no_argument, NULL, 't' },
                                           { 0 } };
    struct box_choice choice = { 0 };
    bool is_for_agent = false;
    int r = 0;
    for (int option; r == 0 && (option = getopt_long(argc, argv, ":", known, NULL)) != -1;) {
        is_for_agent |= option == 't';
        r = option == 't' ? 0 : client_take_option(&choice, option, argv, err);
    }
    if (r < 0)
        return r;
    struct slice inner = slice_of_string(argc - optind == 1 ? argv[optind] : ""), outer = inner;
    slice_take_until(&inner, ':', &outer);
    uint16_t inner_port, outer_port;
    if (!parse_port(inner, &inner_port) || !parse_port(outer, &outer_port))
        return error_set(err, -EINVAL_USAGE,
                         "name one port from 1 to 65535, or two as in 8080:3000");

    AUTO_CONFIG struct config *config = NULL;
    AUTO_BUFFER struct buffer arguments = buffer_with_limit(3 * sizeof(int64_t));
    AUTO_STRINGS struct strings nothing = { 0 };
    message_put_number(&arguments, outer_port);
    message_put_number(&arguments, inner_port);
    message_put_number(&arguments, is_for_agent);
    r = client_load_config(&choice, &config, err);
    AUTO_CLOSE int box =
        r < 0 ? r : client_order(config->box_dir, OPERATOR_PUBLISH, &arguments, &nothing, err);
    if (box < 0)
        return box;
    printf("127.0.0.1:%u leads to port %u in the box until this run ends.\n", outer_port,
           inner_port);
    return 0;
}

const struct verb verb_port = {
    .name = "port",
    .arguments = "[OUTER:]PORT [--to-agent] " AGENT_OPTION_ARGUMENTS,
    .summary = "Publish a port of a running box on your machine's loopback",
    .details =
        "  PORT           where a command's server listens in the box\n"
        "  OUTER          the port on your machine, if it is another\n"
        "  --to-agent     the server is the agent itself, not a command\n" AGENT_OPTION_DETAILS
        "\nThe policy decides nothing about what passes there.\n",
    .run = run,
};
