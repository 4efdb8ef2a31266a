/* Just enough of protobuf's wire format to read a ConfigProto, and to write a GraphDef of one op.
 */
#ifndef RN_BINDINGS_TENSORFLOW_WIRE_H
#define RN_BINDINGS_TENSORFLOW_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The fields of each entry of a map. */
enum { RN_LIBTF_MAP_KEY = 1, RN_LIBTF_MAP_VALUE };

/* The unread part of a message. */
typedef struct rn_libtf_reader {
    const uint8_t *at;
    size_t size;
} rn_libtf_reader;

typedef struct rn_libtf_field {
    uint64_t number, value; /* the value of a varint, and otherwise 0 */
    rn_libtf_reader body;   /* the bytes of any other kind */
} rn_libtf_field;

/* Returns false at the end, and at damage, which it leaves unread. */
bool rn_libtf_read_field(rn_libtf_reader *message, rn_libtf_field *field);

bool rn_libtf_reader_equals(rn_libtf_reader string, const char *text);

/* A message being written. A zeroed one is empty. Release it with free(writer.bytes). */
typedef struct rn_libtf_writer {
    uint8_t *bytes;
    size_t size, capacity;
    bool is_out_of_memory; /* and then later writes do nothing */
} rn_libtf_writer;

void rn_libtf_write_raw(rn_libtf_writer *writer, const void *bytes, size_t size);
void rn_libtf_write_int(rn_libtf_writer *writer, int number, int64_t value);
void rn_libtf_write_float(rn_libtf_writer *writer, int number, float value);
void rn_libtf_write_bytes(rn_libtf_writer *writer, int number, const void *bytes, size_t size);
void rn_libtf_write_string(rn_libtf_writer *writer, int number, const char *text);
/* What is written between these two is one field. The second takes what the first returned. */
size_t rn_libtf_begin_message(rn_libtf_writer *writer, int number);
void rn_libtf_end_message(rn_libtf_writer *writer, size_t start);

#endif
