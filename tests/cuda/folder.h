/* A scratch folder in which a test lays out an install. Names may have folders of their own. */
#ifndef RN_TESTS_CUDA_FOLDER_H
#define RN_TESTS_CUDA_FOLDER_H

#include "base/platform/file.h"

/* For cmocka: each test gets a new folder, which is also its current directory. */
int folder_set_up(void **state);
int folder_tear_down(void **state);
#define FOLDER_TEST(test) cmocka_unit_test_setup_teardown(test, folder_set_up, folder_tear_down)

/* The absolute path. It lasts until the test ends. */
const char *folder_path(const char *name);
void folder_write(const char *name, const void *bytes, size_t size);
/* Copies the first `most` bytes, or all if there are fewer. */
void folder_copy(const char *name, const char *from, size_t most);
/* Copies every file of another folder. */
void folder_copy_all(const char *name, const char *from);
void folder_patch(const char *name, long offset, int byte);
void folder_remove(const char *name);

#endif
