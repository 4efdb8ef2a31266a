/* Declarations and phrases for the tables of rules. In each table the first match wins, so specific
 * rules come before general ones. */
#ifndef CLI_COMMANDS_DOCTOR_RULES_TABLES_H
#define CLI_COMMANDS_DOCTOR_RULES_TABLES_H

#include "cli/commands/doctor/rules.h"

extern const doctor_rule doctor_file_rules[], doctor_want_rules[], doctor_driver_rules[],
    doctor_windows_driver_rules[], doctor_device_rules[], doctor_mask_rules[],
    doctor_failure_rules[], doctor_no_toolkit_rules[], doctor_library_rules[], doctor_entry_rules[],
    doctor_variable_rules[];

#define NO_GPU DOCTOR_NO_GPU
#define FAULT DOCTOR_ERROR
#define WARNING DOCTOR_WARNING
#define NOTE DOCTOR_NOTE
#define QUIET DOCTOR_QUIET

/* The consequences of a library's failure. */
#define OUTCOME "[ runnel passes over it and uses {instead}; other programs may not.]{loss}"

/* Steps of a fix. */
#define EITHER DOCTOR_EITHER
#define RUN(command) "\n$ " command "\n"
#define EXPORT EITHER("export ", "set ")
#define SET_TO(field) RUN(EITHER("export {name}={'" field "}", "set \"{name}={" field "}\""))
#define UNMASK RUN(EITHER("unset CUDA_VISIBLE_DEVICES", "set CUDA_VISIBLE_DEVICES="))
#define LINK_AS(field)                                             \
    RUN(EITHER("ln -s {'other_path} {'other_folder}/{'" field "}", \
               "copy {'other_path} \"{other_folder}\\{" field "}\""))
#define SIMULATE "To try GPU placement here, add --sim-gpus 1 to run or place."
#define INSTALL_DRIVER                             \
    "Install NVIDIA's driver, and reboot." EITHER( \
        " On Ubuntu:" RUN("sudo ubuntu-drivers install"), "")
#define REINSTALL \
    "Reinstall {title}.[ If it came from pip:" RUN("pip install --force-reinstall {pip}") "]"
#define INSTALL(packages) \
    "Use NVIDIA's installer, or in an active virtual environment:" RUN("pip install" packages)
#define DELETE_FILE(field) RUN(EITHER("rm", "del") " {'" field "}")
#define REMOVE DELETE_FILE("path")
#define OR_DISABLE "[ Until then, add --disable {switch} to runnel's commands.]"
#define NO_RENAMING                                                                          \
    "Do not rename or link {other_file}: major versions differ in their functions and data " \
    "layouts, so a renamed file is unsafe, and may crash or give wrong answers."

#endif
