/* A planned run as one self-contained web page. The user's names appear only as escaped text. The
 * script refers to boxes by number, and only shows and hides what is already in the page. */
#include "cli/commands/place/scene.h"
#include "cli/io/escape.h"

static const char head[] =
    "<!DOCTYPE html>\n<html lang='en'>\n<meta charset='utf-8'>\n"
    "<meta name='viewport' content='width=device-width'>\n"
    "<meta http-equiv='Content-Security-Policy' content=\"default-src 'none'; "
    "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
    "<style>\n"
    "body { font: 14px/1.4 system-ui, sans-serif; color: #1c232b; background: #fff;\n"
    "       max-width: 1400px; margin: 0 auto; padding: 8px 24px; overflow-wrap: anywhere }\n"
    "h1 { font-size: 20px; margin: 12px 0 0 }\n"
    "h2 { font-size: 15px; margin: 16px 0 6px }\n"
    "p, ul { margin: 4px 0 } ul { padding-left: 18px }\n"
    ".faint, dt { color: #56606b }\n"
    "dl { margin: 0 } dt { font-size: 12px } dd { margin: 0 0 6px }\n"
    "main { display: flex; gap: 24px; align-items: flex-start }\n"
    "#graph { overflow-x: auto } svg { max-width: 100% }\n"
    "aside { flex: 1 0 330px; position: sticky; top: 0; max-height: 100vh; overflow-y: auto }\n"
    "#about { min-height: 64px; padding: 1px 12px 6px; margin-top: 16px; border-radius: 6px;\n"
    "         background: #f2f4f7 }\n"
    "#about h2 { margin-top: 10px }\n"
    "svg text { font-size: 11px; text-anchor: middle; fill: #39424c }\n"
    "svg .name { font-size: 12px; font-weight: 600; fill: #1c232b }\n"
    "[data-id] { cursor: pointer; outline: none }\n"
    ".box rect { stroke: #56606b }\n"
    ".box.crossing rect { stroke: " CLI_COPY_EDGE_COLOUR "; stroke-dasharray: 4 2 }\n"
    ".box.chosen rect { stroke: #000; stroke-width: 3 }\n"
    ".edge { fill: none; stroke: #7d8792; marker-end: url(#arrow) }\n"
    ".edge.crossing { stroke: " CLI_COPY_EDGE_COLOUR "; stroke-width: 1.6 }\n"
    ".edge.chosen { stroke: #000; stroke-width: 2.4 }\n"
    "#timeline { display: grid; grid-template-columns: max-content 1fr; gap: 3px 12px;\n"
    "            font-size: 12px; line-height: 24px }\n"
    ".track { position: relative; background: #f7f8fa }\n"
    ".axis { display: flex; justify-content: space-between; border-top: 1px solid #7d8792 }\n"
    ".track div { position: absolute; height: 24px; min-width: 2px; overflow: hidden;\n"
    "            white-space: nowrap; text-indent: 4px; text-overflow: ellipsis;\n"
    "            background: var(--fill);\n"
    "            box-shadow: inset 0 0 0 1px #7d8792 }\n"
    ".track .launch { background: #c3c9d1 }\n"
    ".track .wait { box-shadow: none; color: #56606b;\n"
    "              background: repeating-linear-gradient(135deg, #e4e7eb 0 3px, #fff 3px 7px) }\n"
    ".track .chosen { box-shadow: inset 0 0 0 2px #000 }\n"
    "@media (max-width: 760px) { main { flex-direction: column-reverse; align-items: stretch }\n"
    "                            aside { position: static } }\n"
    "</style>\n";

static const char script[] =
    "<script>\n"
    "function choose(event) {\n"
    "  const id = event.target.closest('[data-id]')?.dataset.id;\n"
    "  if (id === undefined) return;\n"
    "  for (const e of document.querySelectorAll('[data-id], .edge'))\n"
    "    e.classList.toggle('chosen', [e.dataset.id, e.dataset.from, e.dataset.to].includes(id));\n"
    "  for (const e of document.querySelectorAll('#about > section'))\n"
    "    e.hidden = e.id !== 'about-' + id;\n"
    "}\n"
    "document.addEventListener('click', choose);\n"
    "document.addEventListener('focusin', choose);\n"
    "</script>\n</html>\n";

static void write_event(const rn_event_info *event, double whole, rn_text *out) {
    cli_text_printf(out, "<div class='%s' style='left:%.3f%%;width:%.3f%%'",
                    cli_event_category(event), 100 * event->start / whole,
                    100 * event->seconds / whole);
    if (event->id != RN_NO_ID)
        cli_text_printf(out, " data-id='%zu'", event->id);
    cli_escape_into(out, CLI_HTML, " title='%s%s: %s'>", cli_event_verb(event), event->name,
                    rn_seconds_label(event->seconds).text);
    if (event->kind == RN_EVENT_WAIT)
        cli_text_printf(out, "wait");
    else if (event->kind != RN_EVENT_LAUNCH)
        cli_escape_into(out, CLI_HTML, "%s%s", cli_event_verb(event), event->name);
    cli_text_printf(out, "</div>\n");
}

/* A track with no events is left out. */
static void write_track(const cli_scene *scene, size_t track, double whole, rn_text *out) {
    bool is_open = false;
    const rn_event_info *event;
    for (size_t i = 0; (event = rn_report_event(scene->report, i)); i++) {
        if (cli_track_of(scene->session, event) != track)
            continue;
        if (!is_open)
            cli_escape_into(out, CLI_HTML, "<div>%s</div><div class='track' style='--fill:%s'>\n",
                            cli_track_title(scene->session, track).text,
                            track < scene->device_count ? cli_device_colour(track)
                                                        : CLI_COPY_COLOUR);
        is_open = true;
        write_event(event, whole, out);
    }
    if (is_open)
        cli_text_printf(out, "</div>\n");
}

static void write_timeline(const cli_scene *scene, rn_text *out) {
    enum { TICKS = 4 };
    double whole = rn_report_timing(scene->report)->seconds;
    if (whole <= 0)
        return;
    cli_text_printf(out, "<h2>One run, modelled</h2>\n<div id='timeline'>\n");
    for (size_t track = 0; track < cli_track_count(scene->session); track++)
        write_track(scene, track, whole, out);
    cli_text_printf(out, "<div></div><div class='axis faint'><span>0</span>");
    for (int i = 1; i <= TICKS; i++)
        cli_text_printf(out, "<span>%s</span>", rn_seconds_label(whole * i / TICKS).text);
    cli_text_printf(out, "</div></div>\n");
    if (scene->gpu_kernels.count)
        cli_text_printf(out,
                        "<p class='faint'>On the CPU's track, grey is the launch of a step on a "
                        "GPU, and stripes are a wait for one.</p>\n");
}

static void write_fact(const char *term, const char *value, rn_text *out) {
    cli_escape_into(out, CLI_HTML, "<dt>%s<dd>%s", term, value);
}

static void write_about(const cli_scene *scene, size_t id, rn_text *out) {
    const rn_placement_info *op = scene->boxes.items[id].op;
    const rn_copy_info *copy = scene->boxes.items[id].copy;
    const rn_session *session = scene->session;
    cli_text_printf(out, "<section id='about-%zu' hidden>", id);
    if (op) {
        cli_escape_into(out, CLI_HTML, "<h2>%s</h2><dl>", op->name);
        write_fact("op", op->op, out);
        write_fact("asked for", *op->requested ? op->requested : "nothing", out);
        write_fact("placed on",
                   cli_device_title(session, cli_device_index(session, op->device)).text, out);
        write_fact("why", op->reason, out);
        write_fact("kernel", op->kernel, out);
    } else {
        cli_escape_into(out, CLI_HTML, "<h2>A copy of %s</h2><dl>", copy->tensor);
        write_fact("from", copy->from, out);
        write_fact("to", copy->to, out);
        write_fact("size", rn_bytes_label(copy->bytes).text, out);
    }
    double seconds = op ? op->seconds : copy->seconds;
    if (seconds > 0)
        write_fact("modelled time", rn_seconds_label(seconds).text, out);
    cli_text_printf(out, "</dl></section>\n");
}

static void write_aside(const cli_scene *scene, rn_text *out) {
    cli_text_printf(out, "<aside>\n<div id='about'>\n<section><h2>Why is it there?</h2>"
                         "Click a box or a bar to see.</section>\n");
    for (size_t id = 0; id < scene->boxes.count; id++)
        write_about(scene, id, out);
    cli_text_printf(out, "</div>\n");
    if (scene->advice_count)
        cli_text_printf(out, "<h2>Costly patterns</h2>\n");
    for (size_t i = 0; i < scene->advice_count; i++)
        cli_escape_into(out, CLI_HTML, "<p>%s</p>\n", scene->advice[i].chars);
    cli_text_printf(out, "<h2>Totals, modelled</h2>\n<dl>");
    rn_label what, amount;
    for (size_t i = 0; cli_scene_total(scene, i, &what, &amount); i++)
        write_fact(what.text, amount.text, out);
    cli_text_printf(out, "</dl>\n</aside>\n");
}

void cli_scene_write_page(const cli_scene *scene, rn_text *out) {
    cli_text_printf(out, "%s", head);
    cli_escape_into(out, CLI_HTML,
                    "<title>Placement of %s</title>\n<h1>Placement of %s</h1>\n"
                    "<p class='faint'>Planned by runnel; %s.</p>\n",
                    scene->title, scene->title, cli_scene_caveat(scene));
    write_timeline(scene, out);
    cli_text_printf(out, "<main>\n<div id='graph'><h2>The graph</h2>\n");
    cli_scene_draw(scene, out);
    cli_text_printf(out, "</div>\n");
    write_aside(scene, out);
    cli_text_printf(out, "</main>\n%s", script);
}
