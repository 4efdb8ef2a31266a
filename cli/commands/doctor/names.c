/* Looking up the kinds of fact and the fields by name. */
#include "cli/commands/doctor/names.h"

#include <stdlib.h>
#include <string.h>

#define NAME(name) #name,
static const char *const kind_names[] = {DOCTOR_KINDS(NAME)};
static const char *const field_names[] = {DOCTOR_FIELDS(NAME)};

static size_t index_of(const char *what, const char *const *names, size_t count, const char *name,
                       size_t length) {
    for (size_t i = 0; i < count; i++)
        if (strncmp(names[i], name, length) == 0 && !names[i][length])
            return i;
    exit(cli_fail("a bug in the doctor: there is no %s named '%.*s'", what, (int)length, name));
}

const char *doctor_field_name(doctor_field field) {
    return field_names[field];
}

doctor_kind doctor_kind_named(const char *name, size_t length) {
    return (doctor_kind)index_of("kind of fact", kind_names, DOCTOR_KIND_COUNT, name, length);
}

doctor_field doctor_field_named(const char *name, size_t length) {
    return (doctor_field)index_of("field", field_names, DOCTOR_FIELD_COUNT, name, length);
}
