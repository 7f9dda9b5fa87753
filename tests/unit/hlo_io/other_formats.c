/* The error for a file in an unsupported format names that format, and has a hint. */
#include "support.h"

#include <string.h>

static void assert_format_identified(struct nx_bytes bytes, const char *kind,
                                     const char *expected_hint)
{
    struct nx_error error = assert_rejected(bytes, nx_format(test_arena, "m.hlo is %s", kind));
    ck_assert_msg(strstr(error.hint, expected_hint), "%s", error.hint);
}

START_TEST(identifies_other_formats)
{
    assert_format_identified(BYTES(""), "empty", "step that should write it");
    assert_format_identified(BYTES("\033[1mmodule {\n"), "text with a terminal's colour codes",
                             "directly");
    assert_format_identified(BYTES("Lowered:\nmodule @jit_f {\n"), "MLIR text with other lines",
                             "remove");
    assert_format_identified(BYTES("\x08\x08\x12\x07pytorch"), "an ONNX model", "export");
    assert_format_identified(BYTES("\x93NUMPY\x01\0"), "a NumPy .npy array", "nxcc run");
    assert_format_identified(BYTES("\x1f\x8b\x08\0"), "gzip-compressed", "zcat");
    assert_format_identified(BYTES("PK\x03\x04\x14\0"), "a zip archive", "torch_neuronx.trace");
    assert_format_identified(BYTES("\x40\0\0\0\0\0\0\0{\"w\":"), "a checkpoint of weights",
                             "export");
    assert_format_identified(BYTES("\"\"\"A model.\"\"\"\r\nimport torch\r\n"), "a Python file",
                             "penguin.py");
    assert_format_identified(BYTES("node {\nname: \"m\"\n"), "a protobuf in text format",
                             "HloModuleProto");
    assert_format_identified(BYTES("version https://git-lfs.github.com/spec/v1\n"), "a Git LFS",
                             "lfs pull");
    assert_format_identified(BYTES("\n<!DOCTYPE html>\n"), "a web page", "raw file");
    assert_format_identified(BYTES("{\n  \"version\": \"1.0\"\n}"), "JSON", "directory");
}
END_TEST

START_TEST(distinguishes_vendor_and_host_neffs)
{
    uint8_t header[1100] = {[0] = 2, [9] = 4};
    assert_format_identified((struct nx_bytes){header, sizeof header}, "a NEFF,", "neff-info");
    header[0x227] = 0x40;
    assert_format_identified((struct nx_bytes){header, sizeof header}, "a NEFF for the host",
                             "nxcc run");
}
END_TEST

START_TEST(accepts_hlo_with_keywords_of_other_formats)
{
    read_valid_module(BYTES("/*\nfrom the export of\nmodule @jit_f\n*/\nHloModule m\n"
                            "e { p = f32[] parameter(0) }"));
    read_valid_module(BYTES("ENTRY e {\n  from = f32[] parameter(0)\n  def = f32[] abs(from)\n}"));
}
END_TEST

UNIT_TESTS(other_formats, identifies_other_formats, distinguishes_vendor_and_host_neffs,
           accepts_hlo_with_keywords_of_other_formats)
