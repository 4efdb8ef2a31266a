/* Checking and writing the output files that flags name. The path "-" means stdout. */
#ifndef CLI_IO_OUTPUT_H
#define CLI_IO_OUTPUT_H

#include "cli/ui/command.h"

bool cli_is_stdout(const char *path);
/* Fails if the file cannot be written. Call it before any work is done. */
cli_status cli_output_check(const char *path);
/* Rejects an output file that is the model or a file that it reads, or holds its weights. */
cli_status cli_output_protect_model(const cli_call *call, const rn_graph *graph, const char *flag,
                                    const char *path);
/* Applies both checks above to each of these flags that was given. It also rejects two flags that
 * name the same file, and a file that a feed or a fetch uses. */
cli_status cli_output_check_flags(const cli_call *call, const rn_graph *graph,
                                  const char *const *flags, size_t count);
/* Replaces the file atomically, or writes to stdout. It releases the text in every case. */
cli_status cli_output_save(const char *path, rn_text *text);

#endif
