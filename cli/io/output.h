/* What a flag sends to a file, or with "-" to stdout. */
#ifndef CLI_IO_OUTPUT_H
#define CLI_IO_OUTPUT_H

#include "cli/ui/command.h"

bool cli_is_stdout(const char *path);
/* Fails before any work is done if the file cannot be written. */
cli_status cli_output_check(const char *path);
/* Refuses a file that is the model or holds its weights. */
cli_status cli_output_spare_model(const cli_call *call, const char *flag, const char *path);
/* Both of those, for the files of whichever of these flags were given. Nor may two be the same, or
 * one be fed or fetched to. */
cli_status cli_output_check_flags(const cli_call *call, const char *const *flags, size_t count);
/* Releases the text. A failure leaves what was there. */
cli_status cli_output_save(const char *path, rn_text *text);

#endif
