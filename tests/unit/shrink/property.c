/* Random faults in random graphs with nested calls, loops and conditionals. */
#include "mock_oracle.h"

#include <stdlib.h>

constexpr int SEED_COUNT = 150;
constexpr int MAX_DEPTH = 2;

#define ARRAY "f32[8,16]"
#define STATE "(s32[], " ARRAY ", " ARRAY ")"

struct generator {
    unsigned seed;
    size_t serial;
    struct nx_text module;
    struct nx_string_list operations; /* that a fault may need */
    struct nx_string_list producers;  /* for each, an operand that is an operation, or NULL */
};

static size_t random_below(struct generator *g, size_t limit)
{
    return (size_t)rand_r(&g->seed) % limit;
}

static const char *generate_name(struct generator *g, const char *stem)
{
    return nx_format(test_arena, "%s.%zu", stem, g->serial++);
}

static const char *generate_body(struct generator *g, struct nx_text *body, const char *a,
                                 const char *b, size_t steps, int depth);

/* Adds a computation whose parameter is one array, or a loop's state if `state` is true. */
static const char *add_callee(struct generator *g, bool state, int depth)
{
    const char *name = generate_name(g, "callee"), *p = generate_name(g, "p"), *a = p, *b = p;
    struct nx_text body = nx_text_new(test_arena);
    nx_text_printf(&body, "%s = %s parameter(0)\n", p, state ? STATE : ARRAY);
    if (state) {
        a = generate_name(g, "a");
        b = generate_name(g, "b");
        nx_text_printf(&body,
                       "%s = " ARRAY " get-tuple-element(%s), index=1\n"
                       "%s = " ARRAY " get-tuple-element(%s), index=2\n",
                       a, p, b, p);
    }
    const char *last = generate_body(g, &body, a, b, 2 + random_below(g, 8), depth + 1);
    if (state)
        nx_text_printf(&body,
                       "i%s = s32[] get-tuple-element(%s), index=0\n"
                       "j%s = s32[] add(i%s, i%s)\n"
                       "ROOT r%s = " STATE " tuple(j%s, %s, %s)\n",
                       p, p, p, p, p, p, p, last, b);
    nx_text_printf(&g->module, "%s {\n%s}\n", name, body.data);
    return name;
}

static void add_control_flow(struct generator *g, struct nx_text *body, const char *v,
                             const char *a, const char *b, int depth)
{
    size_t kind = random_below(g, 3);
    const char *callee = add_callee(g, kind == 0, depth);
    if (kind == 0) {
        nx_text_printf(&g->module,
                       "test%s { s%s = " STATE " parameter(0)\n"
                       "n%s = s32[] get-tuple-element(s%s), index=0\n"
                       "m%s = s32[] constant(9)\n"
                       "ROOT c%s = pred[] compare(n%s, m%s), direction=LT }\n",
                       v, v, v, v, v, v, v, v);
        nx_text_printf(body,
                       "k%s = s32[] constant(1)\nt%s = " STATE " tuple(k%s, %s, %s)\n"
                       "w%s = " STATE " while(t%s), condition=test%s, body=%s\n"
                       "%s = " ARRAY " get-tuple-element(w%s), index=1\n",
                       v, v, v, a, b, v, v, v, callee, v, v);
    } else if (kind == 1) {
        nx_text_printf(body, "%s = " ARRAY " call(%s), to_apply=%s\n", v, a, callee);
    } else {
        nx_text_printf(body,
                       "k%s = s32[] constant(1)\n%s = " ARRAY " conditional(k%s, %s, %s), "
                       "branch_computations={%s, %s}\n",
                       v, v, v, a, b, callee, add_callee(g, false, depth));
    }
}

static void add_operation(struct generator *g, struct nx_text *body, const char *v, const char *a,
                          const char *b)
{
    const char *producer = nullptr;
    switch (random_below(g, 6)) {
    case 0:
        nx_text_printf(body,
                       "z%s = f32[] constant(0)\n"
                       "r%s = f32[8] reduce(%s, z%s), dimensions={1}, to_apply=plus\n"
                       "%s = " ARRAY " broadcast(r%s), dimensions={0}\n",
                       v, v, a, v, v, v);
        producer = nx_format(test_arena, "r%s", v);
        break;
    case 1:
        nx_text_printf(
            body,
            "r%s = f32[8,8] dot(%s, %s), lhs_contracting_dims={1}, rhs_contracting_dims={1}\n"
            "%s = " ARRAY " concatenate(r%s, r%s), dimensions={1}\n",
            v, a, b, v, v, v);
        producer = nx_format(test_arena, "r%s", v);
        break;
    case 2:
        nx_text_printf(body, "r%s = f32[8,4,4] reshape(%s)\n%s = " ARRAY " reshape(r%s)\n", v, a, v,
                       v);
        break;
    case 3:
        nx_text_printf(body, "%s = " ARRAY " tanh(%s)\n", v, a);
        break;
    default:
        nx_text_printf(body, "%s = " ARRAY " multiply(%s, %s)\n", v, a, b);
        producer = nx_string_list_contains(g->operations, a) ? a : nullptr;
    }
    NX_PUSH(test_arena, &g->operations, v);
    NX_PUSH(test_arena, &g->producers, producer);
}

static const char *generate_body(struct generator *g, struct nx_text *body, const char *a,
                                 const char *b, size_t steps, int depth)
{
    struct nx_string_list values = {0};
    NX_PUSH(test_arena, &values, b);
    NX_PUSH(test_arena, &values, a);
    for (size_t i = 0; i < steps; i++) {
        const char *v = generate_name(g, "v"), *last = values.items[values.count - 1];
        const char *other = values.items[random_below(g, values.count)];
        bool chains = random_below(g, 8) > 0;
        if (depth < MAX_DEPTH && i > 0 && random_below(g, 8) == 0)
            add_control_flow(g, body, v, last, other, depth);
        else
            add_operation(g, body, v, chains ? last : other, other);
        NX_PUSH(test_arena, &values, v);
    }
    return values.items[values.count - 1];
}

static struct hlo_module *generate_module(struct generator *g)
{
    g->module = nx_text_new(test_arena);
    nx_text_add(&g->module, "HloModule m\nplus { l = f32[] parameter(0) r = f32[] parameter(1) "
                            "ROOT s = f32[] add(l, r) }\n");
    struct nx_text body = nx_text_new(test_arena);
    const char *last = generate_body(g, &body, "x", "y", 10 + random_below(g, 90), 0);
    nx_text_printf(&g->module,
                   "ENTRY e { x = " ARRAY " parameter(0) y = " ARRAY " parameter(1)\n%s",
                   body.data);
    if (random_below(g, 2))
        nx_text_printf(&g->module, "ROOT out = (" ARRAY ", " ARRAY ") tuple(%s, x)\n", last);
    nx_text_add(&g->module, "}\n");
    return parse_module(g->module.data);
}

static struct fault generate_fault(struct generator *g)
{
    const char *const *all = g->operations.items;
    size_t count = g->operations.count, first = random_below(g, count);
    struct fault fault = {.batch_size = random_below(g, 4) ? 1 : 3};
    NX_PUSH(test_arena, &fault.required, all[first]);
    for (size_t more = random_below(g, 3); more > 0; more--)
        NX_PUSH(test_arena, &fault.required, all[random_below(g, count)]);
    fault.producer = random_below(g, 3) ? nullptr : g->producers.items[first];
    fault.min_element_count = random_below(g, 4) ? 0 : 32;
    if (random_below(g, 4) == 0) {
        fault.inhibitor = all[random_below(g, count)];
        fault.inhibitor_override = all[random_below(g, count)];
    }
    /* An error may also name an unrelated instruction. */
    if (random_below(g, 2))
        fault.reported_name = all[random_below(g, 4) ? first : random_below(g, count)];
    return fault;
}

START_TEST(random_fault_reduces_to_small_valid_graph)
{
    const char *seeds = getenv("NXCC_SEEDS");
    for (unsigned seed = 0; seed < (seeds ? strtoul(seeds, nullptr, 10) : SEED_COUNT); seed++) {
        struct nx_arena *outer = test_arena;
        test_arena = nx_arena_new(outer);
        struct generator g = {.seed = seed};
        const struct hlo_module *module = generate_module(&g);
        struct fault fault = generate_fault(&g);
        struct shrink_result result = shrink_with_fault(module, fault);
        size_t needed =
            fault.required.count + (fault.producer != nullptr) + (fault.inhibitor ? 2 : 0);
        ck_assert_msg(result.instructions <= 10 + 10 * needed &&
                          result.attempt_count <= 40 * needed * fault.batch_size,
                      "seed %u: %zu instructions after %zu tries, for a fault of %zu", seed,
                      result.instructions, result.attempt_count, needed);
        nx_arena_free(test_arena);
        test_arena = outer;
    }
}
END_TEST

UNIT_TESTS(property, random_fault_reduces_to_small_valid_graph)
