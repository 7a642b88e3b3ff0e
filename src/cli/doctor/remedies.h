/* Each appends whole lines that say how to meet a need, chosen by this machine's settings. */
#pragma once

#include "lib/base/buffer.h"

void advise_on_landlock(struct buffer *out);
void advise_on_seccomp(struct buffer *out);
void advise_on_calls(struct buffer *out);
void advise_on_getting_namespaces(struct buffer *out);
void advise_on_namespaces(struct buffer *out);
void advise_on_shortage(struct buffer *out);
void advise_on_mounts(struct buffer *out);
void advise_on_trial(struct buffer *out);
