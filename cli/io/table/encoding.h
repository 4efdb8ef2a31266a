/* Making plain text of what editors and spreadsheets save. */
#ifndef CLI_IO_TABLE_ENCODING_H
#define CLI_IO_TABLE_ENCODING_H

#include "cli/common.h"

/* Turns UTF-16 and UTF-32 into UTF-8, every kind of line end into '\n', and typographic signs,
 * quotes and spaces into ASCII. False if the bytes are not text. */
bool cli_decode_text(cli_text *text);

#endif
