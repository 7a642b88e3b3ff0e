#include <stdio.h>

#include "cli/choice.h"
#include "cli/steer/client.h"
#include "cli/verb.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/url/url.h"

/* 0 if it is none. */
static uint16_t parse_port(struct slice digits)
{
    AUTO_FREE char *text = string_format("any:%.*s", SLICE_FORMAT(digits));
    struct authority place;
    return authority_parse(slice_of_string(text), 0, &place) ? place.port : 0;
}

static bool is_for_agent;
static int run(struct verb_call *call, struct error *err)
{
    struct slice inner = slice_of_string(call->words.count == 1 ? call->words.items[0] : ""),
                 outer = inner;
    slice_take_until(&inner, ':', &outer);
    uint16_t inner_port = parse_port(inner), outer_port = parse_port(outer);
    if (!inner_port || !outer_port)
        return error_set(err, -EINVAL_USAGE,
                         "name one port from 1 to 65535, or two as in 8080:3000");

    AUTO_CLOSE int box =
        choice_load_box(call, config_load_for_authoring, err)
            ?: client_order(call->config->box_dir, OPERATOR_PUBLISH,
                            MESSAGE_NUMBERS(outer_port, inner_port, is_for_agent), NULL, err);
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
    .grammar = TAKES_BOX | TAKES_WORDS,
    .options = OPTIONS({ "to-agent", .flag = &is_for_agent }),
    .run = run,
};
