/* A cloud's metadata service hands out credentials, so only a rule that the user wrote opens it. */
#pragma once

#include "policy/request.h"

/* By its name, or by the address that a name has led to. */
bool request_is_for_metadata_service(const struct request *request);
