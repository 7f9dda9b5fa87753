/* Generates the man page and the Markdown reference from one outline. */
#include "base/text.h"
#include "describe.h"
#include "pass.h"

#include <string.h>

struct markup {
    void (*escape)(struct nx_text *text, const char *source);
    void (*heading)(struct nx_text *text, const char *title);
    void (*group)(struct nx_text *text, const struct flag_group *group);
    const char *paragraph;               /* prefix of a paragraph */
    const char *verbatim, *verbatim_end; /* prefix and suffix of a verbatim block */
    void (*escape_verbatim)(struct nx_text *text, const char *printable_line);
    unsigned kinds;
};

static const char *const footer_sections[][2] = {
    {"Plugins", "Each command is a plugin. nxcc looks for them in the directories of "
                "NXCC_PLUGIN_PATH, which colons separate, and then in its own installation. "
                "'nxcc plugins' shows what it found."},
    {"Exit status", "0 means success, 2 a usage error, and 70 a failure: an unknown flag, bad "
                    "input, a limit reached or a crash. A plugin may return others. When "
                    "interrupted, nxcc dies by the same signal."},
};

/* Collapses whitespace and escapes control characters: `source` may come from a third-party
 * plugin. */
static const char *to_single_line(struct nx_arena *arena, const char *source)
{
    return nx_make_printable(arena,
                             nx_join_strings(arena, nx_split_string(arena, source, " \t\n"), " "));
}

/* ---- roff ---- */

/* Appends one valid multibyte UTF-8 character as a roff escape, since roff does not read UTF-8.
 * Returns its length in bytes. */
static size_t roff_add_multibyte(struct nx_text *text, const unsigned char *bytes)
{
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    unsigned code_point = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++)
        code_point = code_point << 6 | (bytes[i] & 0x3fU);
    nx_text_printf(text, "\\[u%04X]", code_point);
    return length;
}

static void roff_escape_line(struct nx_text *text, const char *printable)
{
    static const char *const escapes[128] = {
        ['-'] = "\\-",   ['\\'] = "\\e",  ['\''] = "\\(aq", ['"'] = "\\(dq",
        ['`'] = "\\(ga", ['^'] = "\\(ha", ['~'] = "\\(ti",
    };
    if (printable[0] == '.')
        nx_text_add(text, "\\&");
    for (const unsigned char *cursor = (const unsigned char *)printable; *cursor;) {
        if (*cursor >= NX_COUNT(escapes))
            cursor += roff_add_multibyte(text, cursor);
        else if (escapes[*cursor])
            nx_text_add(text, escapes[*cursor++]);
        else
            nx_text_add_bytes(text, cursor++, 1);
    }
}

static void roff_escape_text(struct nx_text *text, const char *source)
{
    roff_escape_line(text, to_single_line(text->arena, source));
}

static void roff_add_heading(struct nx_text *text, const char *title)
{
    char *upper = nx_strdup(text->arena, title);
    for (char *cursor = upper; *cursor; cursor++)
        if (*cursor >= 'a' && *cursor <= 'z')
            *cursor += 'A' - 'a';
    nx_text_add(text, ".SH ");
    roff_escape_text(text, upper);
    nx_text_add(text, "\n");
}

static void roff_add_group(struct nx_text *text, const struct flag_group *group)
{
    nx_text_add(text, ".SS ");
    roff_escape_text(text, group->heading);
    for (size_t i = 0; i < group->flags.count; i++) {
        nx_text_add(text, "\n.TP\n\\fB");
        roff_escape_text(text, describe_synopsis(text->arena, group->flags.items[i]));
        nx_text_add(text, "\\fR\n");
        roff_escape_text(text, describe_flag(text->arena, group->flags.items[i]));
    }
    nx_text_add(text, "\n");
}

/* ---- Markdown ---- */

static void markdown_escape_text(struct nx_text *text, const char *source)
{
    for (const char *cursor = to_single_line(text->arena, source); *cursor; cursor++) {
        if (strchr("\\|<*", *cursor))
            nx_text_add(text, "\\");
        nx_text_add_bytes(text, cursor, 1);
    }
}

static void markdown_add_heading(struct nx_text *text, const char *title)
{
    nx_text_printf(text, "\n## %s\n", title);
}

static void markdown_add_group(struct nx_text *text, const struct flag_group *group)
{
    nx_text_add(text, "\n### ");
    markdown_escape_text(text, group->heading);
    nx_text_add(text, "\n\n| Flag | Kind | Meaning |\n|---|---|---|\n");
    for (size_t i = 0; i < group->flags.count; i++) {
        const struct nxcc_flag *flag = group->flags.items[i];
        const char *synopsis = to_single_line(text->arena, describe_synopsis(text->arena, flag));
        struct nx_string_list parts = nx_split_string(text->arena, synopsis, "|");
        nx_text_printf(text, "| `%s` | %s | ", nx_join_strings(text->arena, parts, "\\|"),
                       describe_kind(flag));
        markdown_escape_text(text, describe_flag(text->arena, flag));
        nx_text_add(text, " |\n");
    }
}

/* ---- The outline ---- */

static const struct markup markups[] = {
    [FLAGS_FORMAT_MAN] = {roff_escape_text, roff_add_heading, roff_add_group, ".PP\n", ".PP\n.nf\n",
                          ".fi\n", roff_escape_line, KIND_BIT(NXCC_KIND_PUBLIC)},
    [FLAGS_FORMAT_MARKDOWN] = {markdown_escape_text, markdown_add_heading, markdown_add_group, "\n",
                               "\n```text\n", "```\n", nx_text_add, ~KIND_BIT(NXCC_KIND_HARG)},
};

static void add_paragraph(struct nx_text *text, const struct markup *markup, const char *source)
{
    nx_text_add(text, markup->paragraph);
    markup->escape(text, source);
    nx_text_add(text, "\n");
}

static void add_verbatim(struct nx_text *text, const struct markup *markup, const char *source)
{
    struct nx_string_list lines = nx_split_string(text->arena, source, "\n");
    nx_text_add(text, markup->verbatim);
    for (size_t i = 0; i < lines.count; i++) {
        markup->escape_verbatim(text, nx_make_printable(text->arena, lines.items[i]));
        nx_text_add(text, "\n");
    }
    nx_text_add(text, markup->verbatim_end);
}

static void add_description(struct nx_text *text, const struct markup *markup,
                            const struct nxcc_command_info *info)
{
    struct nx_string_list paragraphs = split_description(text->arena, info);
    for (size_t i = 0; i < paragraphs.count; i++) {
        if (is_verbatim_paragraph(paragraphs.items[i]))
            add_verbatim(text, markup, paragraphs.items[i]);
        else
            add_paragraph(text, markup, paragraphs.items[i]);
    }
    struct flag_groups groups =
        group_flags(text->arena, info->flags, info->flag_count, markup->kinds, "Flags");
    for (size_t i = 0; i < groups.count; i++)
        markup->group(text, &groups.items[i]);
}

const char *flags_format_manual_header(const struct flags_command_line *line,
                                       enum flags_format format, const char *version)
{
    const struct markup *markup = &markups[format];
    const struct nxcc_command_info *info = line->driver.info;
    struct nx_text text = nx_text_new(line->arena);
    if (format == FLAGS_FORMAT_MAN) {
        nx_text_printf(&text, ".TH NXCC 1 \"\" \"nxcc %s\"\n.nh\n.ad l\n.SH NAME\nnxcc \\- ",
                       version);
        roff_escape_text(&text, info->summary ? info->summary : "");
        nx_text_add(&text, "\n");
    } else {
        nx_text_add(&text,
                    "# Commands and flags\n\n`nxcc --manual=markdown` writes this page from "
                    "the flag tables. `--help` shows the PUBLIC flags,\n`--help-hidden` adds "
                    "HIDDEN and EARG (experimental), and `--help-hidden-list` shows "
                    "INTERNAL.\n");
    }
    markup->heading(&text, "Synopsis");
    add_verbatim(&text, markup,
                 nx_format(line->arena, "%s %s", line->driver.program, describe_usage(info)));
    markup->heading(&text, "Description");
    add_description(&text, markup, info);
    return text.data;
}

const char *flags_format_manual_section(const struct flags_command_line *line,
                                        enum flags_format format,
                                        const struct nxcc_command_info *info)
{
    const struct markup *markup = &markups[format];
    struct nx_text text = nx_text_new(line->arena);
    const char *title = nx_format(line->arena, "%s %s", line->driver.program, line->command);
    info = flags_normalize_info(line->arena, info);
    markup->heading(&text, title);
    add_verbatim(&text, markup, nx_format(line->arena, "%s %s", title, describe_usage(info)));
    add_description(&text, markup, info);
    return text.data;
}

const char *flags_format_manual_footer(const struct flags_command_line *line,
                                       enum flags_format format)
{
    const struct markup *markup = &markups[format];
    struct nx_text text = nx_text_new(line->arena);
    for (size_t i = 0; i < NX_COUNT(footer_sections); i++) {
        markup->heading(&text, footer_sections[i][0]);
        add_paragraph(&text, markup, footer_sections[i][1]);
    }
    return text.data;
}
