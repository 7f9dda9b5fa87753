/* A test module that contains one instruction and its operands. */
#pragma once

#include "../unit.h"
#include "hlo/verify.h"

struct example {
    const char *operands; /* shapes separated by ';', named a, b, c... */
    const char *root;     /* may call the computations in example.c */
    const char *message;  /* a substring of the expected error, if invalid */
};

struct hlo_module *build_example_module(const struct example *example);
/* Asserts that verification fails with an error that contains `message`. */
void assert_rejected(const struct hlo_module *module, const char *description, const char *message);
