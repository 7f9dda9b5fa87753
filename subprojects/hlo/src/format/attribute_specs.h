/* The encoding of attributes and callees in HLO text and in protobuf. Both readers and both writers
 * use the tables in attribute_specs.c. */
#pragma once

#include "hlo/ir.h"

enum hlo_syntax {
    HLO_SYNTAX_NONE,     /* part of another row's syntax, or of the operand list */
    HLO_SYNTAX_INT,      /* 3 */
    HLO_SYNTAX_KEYWORD,  /* one of the row's keywords */
    HLO_SYNTAX_REAL,     /* 0.001 */
    HLO_SYNTAX_LIST,     /* {0,1} */
    HLO_SYNTAX_SINGLE,   /* 3, for a list of one */
    HLO_SYNTAX_NAME,     /* kLoop */
    HLO_SYNTAX_STRING,   /* "text", or JSON in braces */
    HLO_SYNTAX_WINDOW,   /* {size=3x3 pad=1_1x1_1} */
    HLO_SYNTAX_LABELS,   /* b01f_01io->b01f */
    HLO_SYNTAX_SLICE,    /* {[0:4:2], [1:3]} */
    HLO_SYNTAX_PADDING,  /* 0_1x2_2_1 */
    HLO_SYNTAX_GROUPS,   /* {{0,1},{2,3}} or [2,2]<=[4] */
    HLO_SYNTAX_PAIRS,    /* {{0,1},{1,0}} */
    HLO_SYNTAX_ROWS,     /* {{1,2},{3,4}}, each with the rank of the first operand */
    HLO_SYNTAX_KEYWORDS, /* {high,default} */
    HLO_SYNTAX_VERBATIM, /* any value */
    HLO_SYNTAX_ALIASES,  /* {{0}: (1, {})} */
    HLO_SYNTAX_LAYOUTS,  /* {f32[2,3]{0,1}} */
    HLO_SYNTAX_ACCURACY, /* {mode=highest} or {tolerance={...}} */
    HLO_SYNTAX_LITERAL,  /* f32[2]{0} {1, 2} */
    HLO_SYNTAX_UNKNOWN,  /* any number of name=value */
    HLO_SYNTAX_ORDER,    /* PARTIAL, TOTAL or WEAK */
    HLO_SYNTAX_SHARDING, /* {devices=[2,1]0,1}, stored verbatim */
    HLO_SYNTAX_FRONTEND, /* an entry of frontend_attributes, in both formats */
};

/* An enum keyword and its value. An array of keywords ends with a NULL `text`. */
struct hlo_keyword {
    const char *text;
    int64_t value;
};

struct hlo_attribute_spec {
    enum hlo_attribute_key key;
    int opcode; /* the only opcode that this row applies to, or HLO_ANY */
    const char *name;
    enum hlo_syntax syntax;
    /* The field number in Attributes (hlo.proto) and, if that is a message, the nested field
     * number. If `field` is 0, binary/ has dedicated code for the attribute. */
    unsigned field, inner_field;
    bool required; /* the text reader rejects an instruction without it */
    bool optional; /* opcode-specific, but written only if it is set */
    /* Does not affect results: an unknown keyword is skipped, and an unknown number is
     * preserved. */
    bool ignorable;
    const struct hlo_keyword *keywords;
};

/* The value of `type=WEAKORDER`, until hlo_fill_defaults() moves it to HLO_ATTR_WEAK_ORDER. */
constexpr int HLO_KEYWORD_WEAK_ORDER = 2;
/* The default api_version of a custom call in HLO text. */
constexpr int HLO_ORIGINAL_API = 1;
/* torch-neuronx emits api_version 0, which XLA's text parser rejects. It is therefore printed as
 * this comment, directly after the operands. */
#define HLO_UNSPECIFIED_API " /*API_VERSION_UNSPECIFIED*/"

extern const struct hlo_attribute_spec hlo_attribute_specs[];
extern const size_t hlo_attribute_spec_count;

static inline bool hlo_is_spec_applicable(const struct hlo_attribute_spec *spec,
                                          enum hlo_opcode opcode)
{
    return spec->opcode == HLO_ANY || spec->opcode == (int)opcode;
}

struct hlo_attribute_spec_list {
    const struct hlo_attribute_spec *items[HLO_ATTRIBUTE_COUNT];
    size_t count;
};

/* Sets `specs` to one row for each attribute that `instruction` has or its opcode requires. */
void hlo_select_attribute_specs(const struct hlo_instruction *instruction,
                                struct hlo_attribute_spec_list *specs);
/* Returns the first row called `name` that applies to `opcode`, or NULL. */
const struct hlo_attribute_spec *hlo_find_attribute_spec(struct nx_bytes name,
                                                         enum hlo_opcode opcode, bool frontend);

/* Both lookups return NULL if no keyword matches. */
const struct hlo_keyword *hlo_find_keyword_by_text(const struct hlo_keyword *keywords,
                                                   struct nx_bytes text);
const struct hlo_keyword *hlo_find_keyword_by_value(const struct hlo_keyword *keywords,
                                                    int64_t value);
/* Sets `error` to say that `found` is not a keyword of `spec`. Returns false. */
bool hlo_fail_unknown_keyword(struct nx_arena *arena, const struct hlo_attribute_spec *spec,
                              const char *found, struct nx_error *error);

/* A key of `window={...}`. The low and high paddings share one key, as low_high. */
struct hlo_window_part {
    const char *name;
    enum hlo_attribute_key keys[2];
    size_t key_count;
    int64_t default_value;
};

constexpr int HLO_WINDOW_PART_COUNT = 6;
extern const struct hlo_window_part hlo_window_parts[HLO_WINDOW_PART_COUNT];

/* One of the three parts of `dim_labels`. `labels` has a character for each attribute element. */
struct hlo_label_part {
    enum hlo_attribute_key key;
    const char *separator, *labels;
};

constexpr int HLO_LABEL_PART_COUNT = 3;
extern const struct hlo_label_part hlo_label_parts[HLO_LABEL_PART_COUNT];

constexpr int HLO_CALLEE_LIST = -1;

struct hlo_callee_spec {
    int opcode; /* the opcode written with `name`, or HLO_ANY; any opcode is read with it */
    const char *name;
    int position; /* the callee index, or HLO_CALLEE_LIST for all callees */
};

extern const struct hlo_callee_spec hlo_callee_specs[];
extern const size_t hlo_callee_spec_count;

bool hlo_bytes_equal_string(struct nx_bytes bytes, const char *text);

/* Returns true if the attribute `name`, which has no row, is known not to affect results. */
bool hlo_is_ignorable_attribute(struct nx_bytes name, enum hlo_opcode opcode);
/* Sets is_marked[n] for the number n of each ignorable instruction field. All are below 1000. */
void hlo_mark_ignorable_fields(bool *is_marked);

/* The name of an unknown binary field is this prefix and the field number, such as 123 or 30.5. */
#define HLO_FIELD_PREFIX "field_"
/* Returns the text after HLO_FIELD_PREFIX, or NULL for any other name. `name` is NUL-terminated. */
const char *hlo_get_field_number_text(struct nx_bytes name);
