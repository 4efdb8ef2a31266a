/* The checkpoint format, which docs/training.md describes and which may only ever be added to. */
#ifndef RN_RUNTIME_STATE_CHECKPOINT_H
#define RN_RUNTIME_STATE_CHECKPOINT_H

#include "base/status.h"

enum { RN_CHECKPOINT_VERSION = 1 };

/* Keys of safetensors' __metadata__. The last two are followed by a name. */
#define RN_KEY_PREFIX "runnel."
#define RN_KEY_CHECKSUM RN_KEY_PREFIX "checksum"
#define RN_KEY_VERSION RN_KEY_PREFIX "version"
#define RN_KEY_SEED RN_KEY_PREFIX "seed"
#define RN_KEY_POSITION RN_KEY_PREFIX "position"
#define RN_KEY_STREAM RN_KEY_PREFIX "stream."
#define RN_KEY_OPTIMIZER RN_KEY_PREFIX "optimizer."

/* The checksum is the header's first entry, and covers the whole file with these for its digits. */
#define RN_BLANK_CHECKSUM "00000000"
#define RN_BEFORE_CHECKSUM "{\"__metadata__\":{\"" RN_KEY_CHECKSUM "\":\""

enum {
    RN_CHECKSUM_DIGITS = sizeof RN_BLANK_CHECKSUM - 1,
    RN_CHECKSUM_IN_HEADER = sizeof RN_BEFORE_CHECKSUM - 1,
    RN_CHECKSUM_IN_FILE = sizeof(uint64_t) + RN_CHECKSUM_IN_HEADER
};

#endif
