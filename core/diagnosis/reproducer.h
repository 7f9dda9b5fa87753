/* A private directory with the inputs, log and script needed to reproduce a crash. */
#pragma once

#include "diagnosis/findings.h"

/* Creates the directory and sets findings->reproducer, or on failure findings->reproducer_error. */
void reproducer_create(struct findings *findings);
/* Writes the reproducer's files and sets findings->inputs. It is slow, so print the diagnosis
 * first. */
void reproducer_populate(struct findings *findings, const struct shared_state *shared_state);
