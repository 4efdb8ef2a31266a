/* The compiler's IR as the option `dump` writes it, for tests to assert on. */
#ifndef RN_TESTS_SUPPORT_IR_DUMP_H
#define RN_TESTS_SUPPORT_IR_DUMP_H

#include "tests/support/session.h"

/* The settings with `dump=FOLDER` added, which is good until the next call. Give each test program
 * a folder of its own. */
const char *dumping_to(const char *folder, const char *settings);
/* The IR of the latest such session's first plan after that pass. Good until the next call. */
const char *ir_after(const char *pass);
/* Its steps in brief, each with what its code computes: "conv+add+max (conv pool) copy". A group is
 * in brackets. Good until the next call. */
const char *steps_after(const char *pass);

#endif
