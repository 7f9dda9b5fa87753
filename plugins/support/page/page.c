#include "page.h"

/* Older releases of ccache do not track embedded files. The token __TIME__ in this comment makes
 * them hash the preprocessor's output, which includes those files. */
/* clang-format off */
static const unsigned char style[] = {
#embed "page.css"
};
static const unsigned char script[] = {
#embed "elements.js"
,
#embed "charts.js"
,
#embed "views.js"
};
/* clang-format on */

static const char head[] =
    "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
    "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<title>nxcc</title>\n<style>\n";

/* In JSON, "<" occurs only inside strings. Escaping it prevents a name from closing the script
 * element, or from opening a comment. */
static void append_script_data(struct nx_text *page, const char *json)
{
    for (const char *bracket; (bracket = strchr(json, '<')); json = bracket + 1) {
        nx_text_add_bytes(page, json, (size_t)(bracket - json));
        nx_text_add(page, "\\u003c");
    }
    nx_text_add(page, json);
}

struct nx_bytes render_page(struct nx_arena *arena, const char *view, const json_t *report)
{
    struct nx_text page = nx_text_new(arena);
    nx_text_add(&page, head);
    nx_text_add_bytes(&page, style, sizeof style);
    nx_text_printf(&page,
                   "</style>\n<body>\n<noscript>This page needs JavaScript.</noscript>\n"
                   "<script id=\"report\" type=\"application/json\" data-view=\"%s\">",
                   view);
    append_script_data(&page, nx_json_format_line(arena, report));
    nx_text_add(&page, "</script>\n<script type=\"module\">\n");
    nx_text_add_bytes(&page, script, sizeof script);
    nx_text_add(&page, "</script>\n</body>\n</html>\n");
    return (struct nx_bytes){(const uint8_t *)page.data, page.size};
}
