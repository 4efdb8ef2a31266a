/* Normalising the text that editors and spreadsheets save. */
#ifndef CLI_IO_TABLE_ENCODING_H
#define CLI_IO_TABLE_ENCODING_H

#include "cli/common.h"

/* Converts UTF-16 or UTF-32 to UTF-8. Text in an 8-bit encoding is left as it is. */
cli_status cli_convert_to_utf8(const char *path, rn_text *text);
/* Turns every kind of line end into '\n', and typographic signs, quotes and spaces into ASCII.
 * Returns false if the bytes are not text. */
bool cli_normalize_text(rn_text *text);

#endif
