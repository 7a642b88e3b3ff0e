/* The supervisor's part of the back end for hosts without user namespaces. */
#pragma once

#include "supervisor/files/backend.h"

extern const struct mediator_backend traced_mediator_backend;
