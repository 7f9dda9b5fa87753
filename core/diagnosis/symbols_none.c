/* Without libdw, a trace has only modules and offsets. */
#include "diagnosis/symbols.h"

void symbols_find(const char *, const uintptr_t *, size_t, struct symbols *out)
{
    out->count = 0;
}
