/* Sessions, feeds and results written as text. */
#include "tests/support/session.h"

#include <stdio.h>
#include <string.h>

#include "tensor/dtype.h"
#include "tensor/tensor.h"

enum { MOST_NAMES = 16 };

static char log_text[1 << 16];

static void append_to_log(void *context, rn_log_level level, const char *line) {
    static const char *const levels[] = {"debug", "info", "warning", "error"};
    (void)context;
    size_t used = strlen(log_text);
    snprintf(log_text + used, sizeof log_text - used, "%s: %s\n", levels[level], line);
}

const char *session_log(void) {
    return log_text;
}

int count_occurrences(const char *text, const char *part) {
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

/* Cuts "name=value" at the sign, and gives the value. */
static char *cut_at_equals(char *pair) {
    char *sign = strchr(pair, '=');
    require(sign);
    *sign = '\0';
    return sign + 1;
}

rn_session *session_of(const rn_graph *graph, const char *settings) {
    rn_options *options;
    rn_session *session;
    char words[1024], *rest;
    snprintf(words, sizeof words, "%s", settings);
    log_text[0] = '\0';
    assert_ok(rn_options_create(&options));
    assert_ok(rn_options_set_log_callback(options, append_to_log, NULL));
    for (char *key = strtok_r(words, " ", &rest); key; key = strtok_r(NULL, " ", &rest))
        assert_ok(rn_options_set(options, key, cut_at_equals(key)));
    assert_ok(rn_session_create(graph, options, &session));
    rn_options_free(options);
    return session;
}

rn_session *session_for(const char *source, const char *settings) {
    rn_graph *graph;
    assert_ok(rn_graph_parse(source, &graph));
    rn_session *session = session_of(graph, settings);
    rn_graph_free(graph);
    return session;
}

rn_tensor *tensor_from(const char *literal) {
    const char *colon = strchr(literal, ':');
    rn_dtype dtype = colon ? rn_dtype_from_name(literal, (size_t)(colon - literal)) : RN_NO_DTYPE;
    rn_tensor *tensor;
    assert_ok(rn_tensor_parse(colon ? colon + 1 : literal, dtype, &tensor));
    return tensor;
}

void check_tensor(const char *file, int line, const rn_tensor *tensor, const char *literal) {
    rn_tensor *wanted;
    require(tensor);
    assert_ok(rn_tensor_parse(literal, tensor->dtype, &wanted));
    if (!rn_shape_equal(&tensor->shape, &wanted->shape))
        fail_at(file, line, "got the shape %s for %s", rn_shape_label(&tensor->shape).text,
                literal);
    for (int64_t i = 0; i < rn_shape_count(&tensor->shape); i++) {
        rn_label got =
            rn_scalar_label(rn_scalar_load(tensor->dtype, tensor->data, i), tensor->dtype);
        rn_label right =
            rn_scalar_label(rn_scalar_load(wanted->dtype, wanted->data, i), wanted->dtype);
        if (strcmp(got.text, right.text) != 0)
            fail_at(file, line, "got %s for element %d of %s", got.text, (int)i, literal);
    }
    rn_tensor_free(wanted);
}

typedef struct request {
    char feed_text[1024], fetch_text[256];
    rn_feed feeds[MOST_NAMES];
    rn_fetch fetches[MOST_NAMES];
    size_t feed_count, fetch_count;
} request;

static void read_request(const char *feeds, const char *fetches, request *r) {
    char *rest;
    *r = (request){.feed_count = 0};
    snprintf(r->feed_text, sizeof r->feed_text, "%s", feeds);
    snprintf(r->fetch_text, sizeof r->fetch_text, "%s", fetches);
    for (char *feed = strtok_r(r->feed_text, ";", &rest); feed; feed = strtok_r(NULL, ";", &rest)) {
        require(r->feed_count < MOST_NAMES);
        const rn_tensor *tensor = tensor_from(cut_at_equals(feed));
        r->feeds[r->feed_count++] = (rn_feed){feed + strspn(feed, " "), tensor};
    }
    for (char *name = strtok_r(r->fetch_text, " ", &rest); name;
         name = strtok_r(NULL, " ", &rest)) {
        require(r->fetch_count < MOST_NAMES);
        r->fetches[r->fetch_count++].name = name;
    }
}

static void release_request(request *r) {
    for (size_t i = 0; i < r->feed_count; i++)
        rn_tensor_free((rn_tensor *)r->feeds[i].tensor);
    for (size_t i = 0; i < r->fetch_count; i++)
        rn_tensor_free(r->fetches[i].tensor);
}

static rn_status run_text(rn_session *session, const char *feeds, const char *fetches,
                          rn_tensor **first) {
    request r;
    read_request(feeds, fetches, &r);
    rn_status status = rn_session_run(session, r.feeds, r.feed_count, r.fetches, r.fetch_count);
    *first = r.fetches[0].tensor;
    r.fetches[0].tensor = NULL;
    release_request(&r);
    return status;
}

rn_status run_status(rn_session *session, const char *feeds, const char *fetches) {
    rn_tensor *first;
    rn_status status = run_text(session, feeds, fetches, &first);
    rn_tensor_free(first);
    return status;
}

rn_tensor *fetched(rn_session *session, const char *feeds, const char *fetches) {
    rn_tensor *first;
    assert_ok(run_text(session, feeds, fetches, &first));
    return first;
}

void check_gives(const char *file, int line, rn_session *session, const char *feeds,
                 const char *fetches, const char *literal) {
    rn_tensor *first;
    if (run_text(session, feeds, fetches, &first))
        fail_at(file, line, "%s", rn_error_message());
    check_tensor(file, line, first, literal);
    rn_tensor_free(first);
}

rn_report *explained(rn_session *session, const char *feeds, const char *fetches) {
    request r;
    rn_report *report;
    read_request(feeds, fetches, &r);
    assert_ok(
        rn_session_explain(session, r.feeds, r.feed_count, r.fetches, r.fetch_count, &report));
    release_request(&r);
    return report;
}

const rn_placement_info *placement_of(const rn_report *report, const char *name) {
    const rn_placement_info *info;
    for (size_t i = 0; (info = rn_report_placement(report, i)); i++)
        if (!strcmp(info->name, name))
            return info;
    fail_test("the report has no '%s'", name);
}
