/* Presents diagnosed evidence on stdout. */
#ifndef CLI_COMMANDS_DOCTOR_REPORT_H
#define CLI_COMMANDS_DOCTOR_REPORT_H

#include "cli/commands/doctor/evidence.h"

void doctor_print_report(const doctor_evidence *evidence);
void doctor_print_json(const doctor_evidence *evidence);

#endif
