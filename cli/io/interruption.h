/* Handling Ctrl-C and SIGTERM, so that a command can cancel a run or save its work before it ends.
 */
#ifndef CLI_IO_INTERRUPTION_H
#define CLI_IO_INTERRUPTION_H

#include "cli/common.h"

/* From now on an interruption only sets a flag. If it is repeated seconds later, the process ends.
 */
void cli_catch_interruptions(void);
/* Cancels a run of `session` that is still going a second after an interruption. NULL undoes it. */
void cli_cancel_if_overdue(rn_session *session);
/* Between these two calls an interruption cancels a run at once. The second then ends the process.
 */
void cli_begin_cancellable(rn_session *session);
void cli_end_cancellable(void);
bool cli_was_interrupted(void);
/* Ends the process as the signal would have, so that a shell stops its script too. */
void cli_end_as_interrupted(void);

#endif
