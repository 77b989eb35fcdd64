import re
from pathlib import Path

import pytest

from benchplan._base.errors import InputError
from benchplan._environments.conda_file import read_conda_file
from benchplan._environments.lock import lock_path
from benchplan._plan.loader import load_plan

CLEAN = """\
channels: [conda-forge]
dependencies:
- python=3.10
- numpy>=1.26,<2
- pip:
  - six==1.16.0
variables: {A: 1.10}
"""


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("env/more").mkdir(parents=True)

    def run(text, python="", encoding="utf-8"):
        Path("env/e.yml").write_bytes(text.encode(encoding))
        return read_conda_file(Path("env/e.yml"), python)

    return run


def test_fields(read):
    spec = read(CLEAN)
    assert (spec.channels, spec.conda) == (["conda-forge"], ["python=3.10", "numpy>=1.26,<2"])
    assert (spec.pip, spec.variables) == (["six==1.16.0"], {"A": "1.10"})
    assert (spec.files, lock_path(spec.files[0])) == ([Path("env/e.yml")], Path("env/e.lock.json"))


def test_selectors_are_those_of_linux(read):
    lines = ["sel(linux): zlib", "sel(unix): jq", "sel(osx): libcxx", "sel(win): vc"]
    assert read("dependencies:\n" + "".join(f"- {line}\n" for line in lines)).conda == [
        "zlib",
        "jq",
    ]


def test_the_key_ignores_how_the_file_is_written(read):
    resaved = (
        "# é\r\nname: other\r\nprefix: /home\r\nchannels: nodefaults\r\n"
        "variables:\r\n  A: '1.10'\r\n"
        "dependencies:\r\n  - pip: ['six == 1.16.0 # why']\r\n"
        "  - numpy >=1.26, <2\r\n  - python = 3.10\r\n"
    )
    assert read(resaved, encoding="utf-16").key() == read(CLEAN).key()


@pytest.mark.parametrize(
    ("old", "new"),
    [("3.10", "3.1"), ("1.16", "1.17"), ("A: 1", "A: 2"), ("[conda-", "[./local, conda-")],
)
def test_the_key_follows_every_request(read, old, new):
    assert read(CLEAN.replace(old, new)).key() != read(CLEAN).key()


@pytest.mark.parametrize(
    "pin", ["python", "python 3.7.* *_cpython", "conda-forge::python>=3", "python-dateutil"]
)
def test_python_replaces_or_adds_the_pin(read, pin):
    spec = read(f"dependencies: ['{pin}', python-dateutil]", "3.12")
    assert spec.conda == ["python=3.12", "python-dateutil"]


def test_includes_are_inlined_from_their_own_folder(read):
    Path("env/more/a.txt").write_text("# c\n\na==1 \\\n  --hash=sha256:00\n-r b.txt\n", "utf-16")
    Path("env/more/b.txt").write_text("--pre\nb @ https://example.invalid/b.whl#sha256=00")
    spec = read("dependencies: [pip: [-r more/a.txt, c, --requirement=more/b.txt]]")
    assert [line.replace(" @", "@") for line in spec.pip] == [
        *("a==1 --hash=sha256:00", "--pre", "b@ https://example.invalid/b.whl#sha256=00", "c")
    ]
    assert [path.name for path in spec.files] == ["e.yml", "a.txt", "b.txt"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        *(
            (line, "name it in 'wheels'")
            for line in ("-e .", ".", "../pkg", "a.whl", "a @ file:///a", "file:///a", "-f dist")
        ),
        ("six=1.16", "name==1.2"),
        ("-r absent.txt", "names no file"),
        ("-r https://example.invalid/r.txt", "keep a copy"),
        ("-c pins.txt", "not supported"),
    ],
)
def test_pip_lines_that_cannot_be_reproduced(read, line, message):
    with pytest.raises(InputError, match=f"^env/e.yml:4: .*{message}"):
        read(f"dependencies:\n- pip:\n  - six\n  - {line}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "1: no dependencies"),
        ("dependancies: [a]", "1: .*did you mean 'dependencies'"),
        ("numpy==1\nsix", "1: .*must be a mapping"),
        ("dependencies:\n- python: 3.10", "2: .*only 'pip:' takes a colon"),
        ("dependencies:\n- --force", "2: .*such as numpy=2.1"),
        ("dependencies: [a]\nchannels: [--x]", "2: .*channel names"),
        ("dependencies: [a", "1: not valid YAML"),
    ],
)
def test_malformed_files(read, text, message):
    with pytest.raises(InputError) as caught:
        read(text)
    assert re.search(f"env/e.yml:{message}", str(caught.value))


def test_a_mistake_in_an_include_names_that_file_which_is_watched(read):
    Path("env/more/a.txt").write_text("six\n-r ../more/a.txt")
    with pytest.raises(InputError, match=r"^env/more/a.txt:2: .*includes itself"):
        read("dependencies: [pip: -r more/a.txt]")
    suite = "{platforms: p, workloads: w, runner: r, conda_env: env/e.yml}"
    Path("plan.yml").write_text(f"PLATFORMS: p\nSUITES: {{s: {suite}}}")
    watched = set()
    with pytest.raises(InputError, match="includes itself"):
        load_plan(Path("plan.yml"), Path(), watched)
    assert Path("env/more/a.txt") in watched
