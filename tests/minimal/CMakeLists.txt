# scripts/check-minimal runs this program. The target puts it in the compilation database, for the
# linters.
add_library(minimal_check OBJECT EXCLUDE_FROM_ALL check.c)
target_link_libraries(minimal_check PRIVATE runnel test_support)
