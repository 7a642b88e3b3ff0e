#pragma once

#include "gateway/proxy/session.h"

/* Both return false once the request has been refused, or the client lost. */

/* Reads the whole body into the spool if it must be measured, signed or classified first. */
bool request_body_gather(struct proxy_request *request) MUST_CHECK;
/* Sends 100 Continue if the client still waits for it. */
bool request_body_invite(struct proxy_request *request) MUST_CHECK;
