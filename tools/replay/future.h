/* What only a look at the whole file can tell. */
#ifndef REPLAY_FUTURE_H
#define REPLAY_FUTURE_H

#include "stream.h"

#define NEVER U32_MAX

/* For each reference, the index of the next to its page that could hit; or NEVER. */
const u32 *next_references(const char *path);

/* libCacheSim's records. A page that is freed and made again is another object. */
void write_oracle_general(const char *path);

#endif
