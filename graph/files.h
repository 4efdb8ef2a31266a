/* The files that a graph was read from: which it may read, and which no output may replace. */
#ifndef RN_GRAPH_FILES_H
#define RN_GRAPH_FILES_H

#include "base/platform/file.h"

/* An entry in a list that only grows at its head, so a session can keep the list as it was. */
typedef struct rn_model_file {
    const struct rn_model_file *next;
    const char *path; /* absolute, with links followed */
    bool is_source;   /* the .rnl file that was loaded, which rn_graph_save may write again */
} rn_model_file;

/* Records that the graph reads a file. Every file that a loader opens goes through one of these. */
rn_status rn_graph_note_file(rn_graph *graph, const char *path);
/* Make constants of the bytes with rn_tensor_from_blob, which defers those of a large file. */
rn_status rn_graph_read_file(rn_graph *graph, const char *path, rn_blob **out);
/* Decides, once for each file of weights, whether its tensors stay in it or are copied. */
bool rn_graph_should_defer(rn_graph *graph, const char *path);
/* Records the file that is being loaded, from whose folder the paths in it start. */
rn_status rn_graph_note_model(rn_graph *graph, const char *path);
/* Gives a copy of a graph the files of its original. */
rn_status rn_graph_inherit_files(rn_graph *copy, const rn_graph *original);

/* Resolves a path that a model names. Sets *out to NULL unless it leads to a regular file in or
 * below the model's folder, with `..` and links followed. */
rn_status rn_graph_find_inside(rn_graph *graph, const char *path, const char **out);
/* Gives the file to open for a path in source. Source in a file that is not named .rnl may have
 * been passed off as data, so it reaches only what rn_graph_find_inside does, or from a
 * pipe what is in or below the current folder. */
rn_status rn_graph_locate(rn_graph *graph, const char *path, const char **out);

/* Returns the entry for the file at `path`, under any of its names, or NULL. */
const rn_model_file *rn_model_files_find(const rn_model_file *files, const char *path);
/* Refuses to let an output replace one of the files. */
rn_status rn_model_files_protect(const rn_model_file *files, const char *path);
/* Likewise for all that the option `dump` could write in a folder, which may be NULL. */
rn_status rn_model_files_protect_from_dump(const rn_model_file *files, const char *folder);

#endif
