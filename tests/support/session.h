/* Sessions, feeds and results written as text. Whatever cannot return a status fails the test.
 *
 * Settings read "threads=1 optimize=false". Feeds read "x=[1.0, 2]; k=i64:2", where a literal has
 * its own dtype unless one is put before it. Fetches read "y z". */
#ifndef RN_TESTS_SUPPORT_SESSION_H
#define RN_TESTS_SUPPORT_SESSION_H

#include "tests/support/check.h"

/* The log goes to session_log(), which starts afresh. */
rn_session *session_of(const rn_graph *graph, const char *settings);
rn_session *session_for(const char *source, const char *settings);
const char *session_log(void);
int count_occurrences(const char *text, const char *part);

rn_tensor *tensor_from(const char *literal);
/* The same shape and exactly the same elements, once the literal has the tensor's dtype. */
void check_tensor(const char *file, int line, const rn_tensor *tensor, const char *literal);
#define assert_tensor(tensor, literal) check_tensor(__FILE__, __LINE__, tensor, literal)

/* Runs, and throws the results away. */
rn_status run_status(rn_session *session, const char *feeds, const char *fetches);
/* The first fetch is the literal. */
void check_gives(const char *file, int line, rn_session *session, const char *feeds,
                 const char *fetches, const char *literal);
#define assert_gives(session, feeds, fetches, literal) \
    check_gives(__FILE__, __LINE__, session, feeds, fetches, literal)
/* The first fetch, which the caller frees. */
rn_tensor *fetched(rn_session *session, const char *feeds, const char *fetches);

rn_report *explained(rn_session *session, const char *feeds, const char *fetches);
const rn_placement_info *placement_of(const rn_report *report, const char *name);

#endif
