#pragma once

#include "supervisor/files/state.h"

/* Handles and answers the call in caller->notification. */
void dispatch(struct caller *caller);
