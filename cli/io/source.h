/* Reading a tensor from a file of any format that a feed may have. */
#ifndef CLI_IO_SOURCE_H
#define CLI_IO_SOURCE_H

#include "cli/io/picture/picture.h"

enum { CLI_GUESS = -1 };

/* What the user's flags say about text tables. */
typedef struct cli_table_hints {
    char decimal_mark;  /* '.', ',' or 0 to tell from the table */
    int64_t skip_lines; /* before the first row of numbers, or CLI_GUESS */
    bool skips_empty_rows;
} cli_table_hints;

typedef struct cli_source {
    const char *path;       /* "-" is stdin */
    const char *member;     /* what follows "FILE:": a tensor's name, a table's columns, or NULL */
    const rn_value *target; /* the value to feed, whose name is the default for `member` */
    cli_table_hints hints;
    cli_picture_hints picture_hints;
    bool quiet;
    rn_text bytes;
    bool is_unread; /* `bytes` has only the start of the file */
    /* The names in a table's header, each with its NUL; or NULL. If there are none yet, the table's
     * are put here. Otherwise its columns are read in the order of these. */
    rn_text *column_names;
} cli_source;

/* Reads the file at `path`, whatever its format, into a tensor of the target's dtype. */
cli_status cli_source_read(cli_source *source, rn_tensor **out);

/* These each decode one format from `bytes`. On failure `out` may still hold a tensor to free. */
cli_status cli_read_idx(cli_source *source, rn_tensor **out);
cli_status cli_read_npz(cli_source *source, rn_tensor **out);
cli_status cli_read_picture(cli_source *source, rn_tensor **out);
cli_status cli_read_table(cli_source *source, rn_tensor **out);
bool cli_is_idx(const rn_text *bytes);

#endif
