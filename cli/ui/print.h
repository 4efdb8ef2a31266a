/* Printing tensors as NumPy does. */
#ifndef CLI_UI_PRINT_H
#define CLI_UI_PRINT_H

#include "cli/common.h"

/* Prints to stdout. Above 1,000 elements, only the edges of each axis are shown. */
cli_status cli_print_tensor(const rn_tensor *tensor);

#endif
