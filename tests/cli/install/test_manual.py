"""The man page, the generated reference, the manual's commands and links, and completion."""
import re
import shlex
import shutil

import pytest
from project_paths import SOURCE
from installation import EXAMPLE, build_example, get_build_option, install_build, run_program


@pytest.fixture
def copy(tmp_path):
    return install_build(tmp_path / "copy")


def test_reference_is_current(nxcc, copy):
    page = nxcc("--manual=markdown", program=copy.program).stdout
    assert page == (SOURCE / "docs" / "commands.md").read_text(), \
        "run: build/nxcc --manual=markdown >docs/commands.md"


def test_man_page_renders_every_public_flag(nxcc, copy):
    page = nxcc("-man", "-ww", "-Tascii", "-P-cbou", "-rLL=400n", copy.find("man1/nxcc.1"),
                program="groff")
    assert page.stderr == ""
    for command in (*get_build_option("plugins"), "plugins"):
        assert f"NXCC {command.upper()}" in page.stdout
        for flag in re.findall(r"--[a-z][\w-]+", nxcc(command, "--help").stdout):
            assert flag in page.stdout


def test_manual_covers_a_vendors_command(nxcc, tmp_path):
    env = build_example(tmp_path / "vendor", "-I", SOURCE / "include")
    assert "-u, --unit" in nxcc("--manual=markdown", env=env).stdout


def test_plugin_guide_quotes_the_example():
    guide = (SOURCE / "docs" / "plugins.md").read_text()
    for name in ("meson.build", "count.c"):
        assert (EXAMPLE / name).read_text() in guide


TASKS = sorted(str(path.relative_to(SOURCE)) for path in SOURCE.glob("docs/tasks/*.md"))


@pytest.mark.parametrize("page", ["README.md", "docs/show.md", *TASKS])
def test_commands_of_a_page(nxcc, copy, tmp_path, page):
    """One shell runs them in order. Each succeeds, unless its comment says what it exits with."""
    shutil.copytree(SOURCE / "examples", tmp_path / "examples")
    (tmp_path / "aws-cache").mkdir()
    blocks = re.findall(r"^```sh\n(.*?)^```", (SOURCE / page).read_text(), re.MULTILINE | re.DOTALL)
    lines = [line for block in blocks for line in block.splitlines()]
    assert lines
    script = "".join(f"{line}\necho $? >>statuses\n" for line in lines)
    env = {**copy.environment(), "HOME": tmp_path, "XDG_DATA_HOME": None, "NXCC_BACKEND": None,
           "ROOT": tmp_path / "aws-cache"}
    result = nxcc("-c", script, program="sh", env=env)
    expected = [(re.findall(r"# exits with (\d+)", line) or ["0"])[0] for line in lines]
    statuses = (tmp_path / "statuses").read_text().split()
    assert list(zip(lines, statuses)) == list(zip(lines, expected)), result.stderr


def find_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_resolve():
    pages = [*SOURCE.glob("*.md"), *SOURCE.glob("docs/**/*.md"), *SOURCE.glob("tests/*/README.md")]
    links = [(page, *link) for page in pages
             for link in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text())]
    assert links
    for page, name, anchor in links:
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in find_anchors(target)), (page, name,
                                                                                    anchor)


def complete_in_bash(copy, line, env):
    script = f"""
        . {shlex.quote(str(copy.find("completions/nxcc")))}
        COMP_LINE=$1 COMP_POINT=${{#1}} COMP_WORDBREAKS=' =:'
        compopt() {{ echo FILES; }}
        _nxcc nxcc
        echo "${{COMPREPLY[@]}}"
    """
    return run_program("bash", "-c", script, "bash", line, env=env).split()


def complete_in_zsh(copy, line, env):
    """Zsh's completion functions work only inside its line editor, so they are mocked here."""
    script = """
        compset() { : }
        _files() { echo FILES }
        _describe() { print -rl -- ${${(P)2}%%:*} }
        words=("${(@s: :)2}") CURRENT=$#words PREFIX=$words[-1]
        () { . $1 } $1
    """
    return run_program("zsh", "-fc", script, "zsh", copy.find("_nxcc"), line, env=env).split()


@pytest.mark.parametrize("completions", [complete_in_bash, complete_in_zsh])
def test_completion(copy, tmp_path, completions):
    env = {**copy.environment(), **build_example(tmp_path / "vendor", "-I", SOURCE / "include")}
    for line, expected in {
        "nxcc co": ["compare", "compile", "count"],
        "nxcc --verbose info ru": ["run"],
        "nxcc compile m.hlo --targ": ["--target"],
        "nxcc compile --target=trn2": ["trn2", "trn2n"],
        "nxcc compile -o ": ["FILES"],
        "nxcc count --u": ["--unit"],
        "nxcc count -u ": ["lines", "bytes"],
        "nxcc plugins --js": ["--json"],
        "nxcc absent ": ["FILES"],
    }.items():
        assert completions(copy, line, env) == expected, line


def test_completion_quotes_a_vendors_choices(copy, tmp_path):
    source = (EXAMPLE / "count.c").read_text().replace("lines|bytes", r"$(x)|a\\b|c:d")
    run_program("cc", "-shared", "-fPIC", "-I", SOURCE / "include", "-xc", "-", "-o",
                tmp_path / "count.so", input=source)
    env = {**copy.environment(), "NXCC_PLUGIN_PATH": tmp_path}
    assert complete_in_bash(copy, "nxcc count -u ", env) == [r"\$\(x\)", r"a\\b", "c:d"]
    assert complete_in_zsh(copy, "nxcc count -u a", env) == [r"a\\b"]
