/* Detects unsupported file formats by magic number or line prefix, to report a specific hint. */
#include "unsupported_formats.h"

#include "base/list.h"
#include "base/number.h"
#include "neff/kind.h"

#include <string.h>

constexpr int MAX_SEARCH_BYTES = 64 << 10;

struct file_format {
    const char *description, *hint;
};

#define EXPORT_HLO_HINT                                                                            \
    "export the model as HLO: torch_neuronx.trace(..., compiler_workdir=DIR) leaves it in "        \
    "DIR/model; in JAX, use jit(f).lower(...).compiler_ir('hlo')"                                  \
    ".as_serialized_hlo_module_proto()"
#define UNPACK_HINT "unpack it, and pass the HLO file inside"

static const struct file_format empty = {"empty",
                                         "check that the step that should write it succeeded"};
static const struct file_format mlir_with_preamble = {
    "MLIR text with other lines before it",
    "remove the lines before the module, or comment them out with //"};
static const struct file_format ansi_colored_text = {
    "text with a terminal's colour codes",
    "write the model to a file directly, not through a program that colours it"};
static const struct file_format onnx = {"an ONNX model", EXPORT_HLO_HINT};
static const struct file_format vendor_neff = {
    "a NEFF, which is already compiled",
    "inspect it with `nxcc neff-info`, or pass the HLO file that it was compiled from"};
static const struct file_format host_neff = {
    "a NEFF for the host, which is already compiled",
    "execute it with `nxcc run`, or inspect it with `nxcc neff-info`"};
static const struct file_format npy = {
    "a NumPy .npy array", "arrays are inputs of `nxcc run`; pass the model's HLO file here"};
static const struct file_format gzip = {"gzip-compressed",
                                        "unpack it, or pipe `zcat FILE` to the model `-`"};
static const struct file_format zip = {"a zip archive (as are PyTorch's .pt files)",
                                       "unpack it if it contains HLO; otherwise " EXPORT_HLO_HINT};
static const struct file_format archive = {"an archive", UNPACK_HINT};
static const struct file_format weights = {"a checkpoint of weights", EXPORT_HLO_HINT};
static const struct file_format tflite = {"a TensorFlow Lite model", EXPORT_HLO_HINT};
static const struct file_format executable = {"an executable", "pass the model's HLO file"};
static const struct file_format lfs_pointer = {"a Git LFS pointer",
                                               "fetch the file with `git lfs pull`"};
static const struct file_format web_page = {"a web page",
                                            "download the raw file, not the page about it"};
static const struct file_format text_protobuf = {
    "a protobuf in text format with other lines before it, or of another message type",
    "pass a file that contains only an HloModuleProto"};
static const struct file_format python = {
    "a Python file", "run it to export the model as HLO; NKI's penguin.py is for AWS's compiler "
                     "alone, through `compile --backend vendor`"};
static const struct file_format utf16_without_bom = {"UTF-16 text without a byte order mark",
                                                     "save it as UTF-8"};
static const struct file_format jaxpr = {"a jaxpr", EXPORT_HLO_HINT};
static const struct file_format json = {
    "JSON",
    "pass the HLO file; for torch_neuronx.trace, the directory that contains metadata.json"};

struct signature {
    const struct file_format *format;
    size_t offset, size;
    const char *bytes;
};

#define MAGIC(offset, bytes) offset, sizeof(bytes) - 1, bytes

static const struct signature signatures[] = {
    {&ansi_colored_text, MAGIC(0, "\033[")},
    {&npy, MAGIC(0, "\x93NUMPY")},
    {&gzip, MAGIC(0, "\x1f\x8b")},
    {&zip, MAGIC(0, "PK\x03\x04")},
    {&archive, MAGIC(0, "\x28\xb5\x2f\xfd")}, /* zstd */
    {&archive, MAGIC(0, "\3757zXZ")},
    {&archive, MAGIC(4, "1AY&SY")}, /* bzip2 */
    {&archive, MAGIC(257, "ustar")},
    {&weights, MAGIC(0, "GGUF")},
    {&weights, MAGIC(0, "\x89HDF")},
    {&weights, MAGIC(4, "\0\0\0\0{\"")}, /* safetensors */
    {&tflite, MAGIC(4, "TFL3")},
    {&executable, MAGIC(0, "\177ELF")},
    {&utf16_without_bom, MAGIC(0, "H\0l\0o\0")},
    {&utf16_without_bom, MAGIC(0, "\0H\0l\0o")},
    {&lfs_pointer, MAGIC(0, "version https://git-lfs")},
};

/* Line prefixes that identify a text format. The first entry that matches any line is used. */
static const struct {
    const struct file_format *format;
    const char *prefix;
} line_prefixes[] = {
    {&web_page, "<!DOCTYPE"},
    {&web_page, "<html"},
    {&python, "import "},
    {&python, "from "},
    {&python, "def "},
    {&python, "#!/usr/bin/env python"},
    {&mlir_with_preamble, "module @"},
    {&mlir_with_preamble, "module attributes"},
    {&mlir_with_preamble, "func.func "},
    {&mlir_with_preamble, "\"builtin.module\""},
    {&mlir_with_preamble, "#loc"},
    {&text_protobuf, "name: \""},
    {&text_protobuf, "hlo_module {"},
    {&jaxpr, "{ lambda "},
    {&json, "{\""},
    {&json, "\"model_files\""},
};

static bool has_bytes_at(struct nx_bytes bytes, size_t offset, const void *expected, size_t size)
{
    return bytes.size >= offset + size && memcmp(bytes.data + offset, expected, size) == 0;
}

static bool has_line_prefix(struct nx_bytes bytes, const char *prefix)
{
    bool in_indent = true;
    for (size_t i = 0; i < NX_MIN(bytes.size, MAX_SEARCH_BYTES); i++) {
        uint8_t c = bytes.data[i];
        if (in_indent && has_bytes_at(bytes, i, prefix, strlen(prefix)))
            return true;
        in_indent = c == '\n' || (in_indent && (c == ' ' || c == '\t'));
    }
    return false;
}

static const struct file_format *detect_text_format(struct nx_bytes bytes, const char *name)
{
    const char *extension = strrchr(name, '.');
    if (extension && strcmp(extension, ".py") == 0)
        return &python;
    for (size_t i = 0; i < NX_COUNT(line_prefixes); i++)
        if (has_line_prefix(bytes, line_prefixes[i].prefix))
            return line_prefixes[i].format;
    return bytes.data[0] == '{' ? &json : nullptr;
}

static const struct file_format *detect_binary_format(struct nx_bytes bytes)
{
    /* ONNX starts with a small IR version in field 1, and a pickle with its protocol number. */
    if (bytes.size > 2 && bytes.data[0] == 0x08 && bytes.data[1] > 0 && bytes.data[1] < 32)
        return &onnx;
    if (bytes.size > 2 && bytes.data[0] == 0x80 && bytes.data[1] >= 2 && bytes.data[1] <= 5)
        return &weights;
    enum neff_kind neff = neff_detect_kind(bytes);
    return neff == NEFF_KIND_HOST ? &host_neff : neff == NEFF_KIND_VENDOR ? &vendor_neff : nullptr;
}

static const struct file_format *detect_format(struct nx_bytes bytes, bool is_text,
                                               const char *name)
{
    if (bytes.size == 0)
        return &empty;
    for (size_t i = 0; i < NX_COUNT(signatures); i++)
        if (has_bytes_at(bytes, signatures[i].offset, signatures[i].bytes, signatures[i].size))
            return signatures[i].format;
    return is_text ? detect_text_format(bytes, name) : detect_binary_format(bytes);
}

static const uint8_t *find_line_start(struct nx_bytes bytes, const uint8_t *cursor)
{
    while (cursor > bytes.data && cursor[-1] != '\n' && cursor[-1] != '\r')
        cursor--;
    return cursor;
}

/* Detects a module printed by a logger: both the HloModule line and the ENTRY line have a
 * prefix. */
[[nodiscard]] static bool diagnose_pasted_log(struct nx_bytes bytes, const char *name,
                                              struct nx_error *error)
{
    constexpr int MAX_PRINTED_BYTES = 200;
    const uint8_t *header =
        memmem(bytes.data, NX_MIN(bytes.size, MAX_SEARCH_BYTES), "HloModule ", 10);
    const uint8_t *entry =
        header ? memmem(header, (size_t)(bytes.data + bytes.size - header), "ENTRY ", 6) : nullptr;
    if (!entry)
        return false;
    const uint8_t *line = find_line_start(bytes, header);
    size_t length = (size_t)(header - line);
    if (length == 0 || find_line_start(bytes, entry) == entry ||
        find_line_start(bytes, entry) == line)
        return false;
    char prefix[MAX_PRINTED_BYTES];
    nx_escape_text(prefix, sizeof prefix, (const char *)line, length);
    nx_fail(error, "%s looks pasted from a log: each line has a prefix such as '%s'", name, prefix);
    if (length >= 2 && memcmp(header - 2, "] ", 2) == 0 && memchr(line, ']', length) == header - 2)
        nx_set_hint(error, "remove the prefixes: sed 's/^[^]]*] \\?//' FILE >model.hlo");
    else
        nx_set_hint(error, "remove the prefixes: cut -b %zu- FILE >model.hlo", length + 1);
    return true;
}

bool diagnose_unsupported_format(struct nx_bytes bytes, bool is_text, const char *name,
                                 struct nx_error *error)
{
    if (is_text && diagnose_pasted_log(bytes, name, error))
        return true;
    const struct file_format *format = detect_format(bytes, is_text, name);
    if (!format)
        return false;
    nx_fail(error, "%s is %s; expected HLO or StableHLO", name, format->description);
    nx_set_hint(error, "%s", format->hint);
    return true;
}
