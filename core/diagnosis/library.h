/* Loads the libraries for crash diagnosis on demand, so that they do not slow other runs. */
#pragma once

#include <stddef.h>

/* Applied to an X-macro of functions, these declare a struct of function pointers and the matching
 * `names` array for library_load(). */
#define LIBRARY_POINTER(function) typeof(function) *(function);
#define LIBRARY_NAME(function) #function,

/* Fills `pointers` with one function for each name. False if the library or any name is missing. */
[[nodiscard]] bool library_load(const char *file, const char *const *names, size_t count,
                                void *pointers);
