#include "diagnosis/symbols.h"

#include "base/list.h"
#include "diagnosis/library.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <stdlib.h>
#include <string.h>

/* clang-format off */
#define FUNCTIONS(X) \
    X(dwarf_attr) X(dwarf_diename) X(dwarf_filesrc) X(dwarf_formudata) X(dwarf_getscopes) \
    X(dwarf_getscopes_die) X(dwarf_getsrc_die) X(dwarf_getsrcfiles) X(dwarf_haspc) \
    X(dwarf_lineno) X(dwarf_linesrc) X(dwarf_tag) X(dwfl_addrmodule) X(dwfl_begin) X(dwfl_end) \
    X(dwfl_linux_proc_find_elf) X(dwfl_linux_proc_maps_report) X(dwfl_module_addrdie) \
    X(dwfl_module_addrinfo) X(dwfl_module_nextcu) X(dwfl_report_end) \
    X(dwfl_standard_find_debuginfo)
/* clang-format on */

static struct {
    FUNCTIONS(LIBRARY_POINTER)
} dw;

/* Returns the demangled C++ `name`, which the caller frees, or NULL. libstdc++ is present wherever
 * C++ code has run. */
static char *demangle_name(const char *name)
{
    static const char *const names[] = {"__cxa_demangle"};
    char *(*demangle)(const char *name, char *buffer, size_t *size, int *status);
    if (!name || !nx_starts_with(name, "_Z") ||
        !library_load("libstdc++.so.6", names, NX_COUNT(names), (void *)&demangle))
        return nullptr;
    return demangle(name, nullptr, nullptr, nullptr);
}

static const char *find_symbol_name(Dwfl_Module *module, Dwarf_Addr address)
{
    GElf_Off offset;
    GElf_Sym symbol;
    const char *name =
        dw.dwfl_module_addrinfo(module, address, &offset, &symbol, nullptr, nullptr, nullptr);
    return name && offset < symbol.st_size ? name : nullptr; /* the symbol must contain `address` */
}

/* clang emits no .debug_aranges, so fall back to a linear search of the compilation units. */
static Dwarf_Die *find_unit(Dwfl_Module *module, Dwarf_Addr address, Dwarf_Addr *bias)
{
    Dwarf_Die *unit = dw.dwfl_module_addrdie(module, address, bias);
    if (unit && dw.dwarf_haspc(unit, address - *bias) > 0)
        return unit;
    for (unit = nullptr; (unit = dw.dwfl_module_nextcu(module, unit, bias));)
        if (dw.dwarf_haspc(unit, address - *bias) > 0)
            return unit;
    return nullptr;
}

static Dwarf_Word read_integer_attribute(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dw.dwarf_formudata(dw.dwarf_attr(entry, name, &attribute), &value) == 0 ? value : 0;
}

static void add_symbol(struct symbols *out, struct symbol *symbol, const char *function,
                       bool inlined)
{
    STORE_STRING(symbol->function, function);
    symbol->inlined = inlined;
    if (out->count < MAX_SYMBOL_COUNT)
        out->items[out->count++] = *symbol;
}

/* Adds each function that was inlined at `pc`, and leaves `symbol` at the outermost call. */
static void add_inlined_calls(Dwarf_Die *unit, Dwarf_Addr pc, struct symbol *symbol,
                              struct symbols *out)
{
    Dwarf_Die *lexical = nullptr, *scopes = nullptr;
    Dwarf_Files *files;
    if (dw.dwarf_getsrcfiles(unit, &files, nullptr) != 0 ||
        dw.dwarf_getscopes(unit, pc, &lexical) <= 0)
        return;
    int count = dw.dwarf_getscopes_die(&lexical[0], &scopes);
    for (int i = 0; i < count; i++) {
        if (dw.dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine)
            continue;
        add_symbol(out, symbol, dw.dwarf_diename(&scopes[i]), true);
        STORE_STRING(symbol->file,
                     dw.dwarf_filesrc(files, read_integer_attribute(&scopes[i], DW_AT_call_file),
                                      nullptr, nullptr));
        symbol->line = (int)read_integer_attribute(&scopes[i], DW_AT_call_line);
    }
    free(lexical);
    free(scopes);
}

static void add_frame(Dwfl *process, size_t frame, Dwarf_Addr address, struct symbols *out)
{
    Dwfl_Module *module = dw.dwfl_addrmodule(process, address);
    if (!module)
        return;
    struct symbol symbol = {.frame = frame};
    Dwarf_Addr bias = 0;
    Dwarf_Die *unit = find_unit(module, address, &bias);
    Dwarf_Line *line = unit ? dw.dwarf_getsrc_die(unit, address - bias) : nullptr;
    if (line) {
        STORE_STRING(symbol.file, dw.dwarf_linesrc(line, nullptr, nullptr));
        dw.dwarf_lineno(line, &symbol.line);
        add_inlined_calls(unit, address - bias, &symbol, out);
    }
    const char *name = find_symbol_name(module, address);
    char *demangled_name = demangle_name(name);
    add_symbol(out, &symbol, demangled_name ? demangled_name : name, false);
    free(demangled_name);
}

void symbols_find(const char *maps, const uintptr_t *frames, size_t count, struct symbols *out)
{
    static const char *const names[] = {FUNCTIONS(LIBRARY_NAME)};
    unsetenv("DEBUGINFOD_URLS"); /* a diagnosis must not wait for the network */
    if (!library_load("libdw.so.1", names, NX_COUNT(names), &dw))
        return;
    FILE *file = fmemopen((char *)maps, strlen(maps), "r");
    if (!file)
        return;
    const Dwfl_Callbacks callbacks = {.find_elf = dw.dwfl_linux_proc_find_elf,
                                      .find_debuginfo = dw.dwfl_standard_find_debuginfo};
    Dwfl *process = dw.dwfl_begin(&callbacks);
    if (process) {
        dw.dwfl_linux_proc_maps_report(process, file); /* a truncated map is used up to its end */
        dw.dwfl_report_end(process, nullptr, nullptr);
        for (size_t i = 0; i < count; i++)
            add_frame(process, i, frames[i], out);
        dw.dwfl_end(process);
    }
    fclose(file);
}
