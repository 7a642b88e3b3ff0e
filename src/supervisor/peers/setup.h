/* What the gateway is given from box.toml and the operator's environment. */
#pragma once

#include "config/config.h"

/* Writes the body of CONTROL_SETUP, which holds the secrets, and adds the placeholders' NAME=value
 * entries and the disclosure's lines. */
int setup_build(const struct config *config, struct buffer *message, struct strings *placeholders,
                struct strings *disclosures, struct error *err) MUST_CHECK;

/* What can be checked without starting anything: each secret's variable, each AWS profile, the
 * operator's proxy and CA variables. Changes nothing, and contacts nobody. */
int setup_check(const struct config *config, struct strings *disclosures, struct error *err)
    MUST_CHECK;
/* Adds the absolute paths of the files that aws:// routes read, whether or not they exist. */
void setup_list_secret_files(const struct config *config, struct strings *paths);
/* Removes every secret that `config` names from this process's environment and /proc entry. */
void setup_wipe_secrets(const struct config *config);
/* The same for one variable. */
void setup_wipe_variable(const char *name);

/* Adds the files that aws:// routes read, by enum aws_file, and opens one of them. */
void setup_list_aws_files(const struct config *config, struct strings *paths);
int setup_open_aws_file(const char *path) MUST_CHECK;
/* The daemon's path as a heap string, or NULL if no route needs it. */
char *setup_credsd_socket(const struct config *config) MUST_CHECK;
/* Connects to a Unix socket. Never waits: gives -EAGAIN while its backlog is full. */
int setup_connect(const char *path) MUST_CHECK;
/* The name of the remote MCP server on a canonical host, or NULL. */
const char *setup_mcp_server_of(const struct config *config, const char *host);
