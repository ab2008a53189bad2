"""`lagline fatbin` on sound files."""

import pytest
from fatbin.samples import (
    CUBIN,
    LZ4,
    MAIN,
    ZSTD,
    ZSTD_IMAGES,
    container,
    described,
    host_file,
    image,
    images_of,
    listing,
    ptx,
    written,
)
from support import execute, lagline


@pytest.mark.parametrize("flags", [["-c"], ["-shared"], [], ["-no-pie", "-s"]])
def test_host_files_of_each_kind(tmp_path, flags):
    file = host_file(tmp_path / "host", *flags, fatbin=ZSTD)
    assert described(images_of(file)) == ZSTD_IMAGES


@pytest.mark.parametrize("mode", ["rcs", "rcsT"])
def test_archive_members_are_named(tmp_path, mode):
    long_name = "a_name_too_long_for_the_header.o"
    host_file(tmp_path / long_name, "-c", fatbin=LZ4)
    host_file(tmp_path / "b.o", "-c", relocatable=MAIN)
    written(tmp_path / "notes", b"odd")
    execute("ar", mode, "lib.a", long_name, "notes", "b.o", cwd=tmp_path)
    found = [(image["member"], image["origin"]) for image in images_of(tmp_path / "lib.a")]
    assert found == [(long_name, "registered")] * 2 + [("b.o", "relocatable")]


@pytest.mark.parametrize("file, compression", [(ZSTD, "zstd"), (LZ4, "lz4"), (CUBIN, "none")])
def test_each_compression_gives_the_compilers_cubin(tmp_path, file, compression):
    images = images_of(file, "--arch", "sm_80", "--extract", tmp_path / "new" / "folder")
    (cubin,) = [image for image in images if image["kind"] == "elf"]
    assert (cubin["compression"], cubin["bytes"]) == (compression, CUBIN.stat().st_size)
    assert open(cubin["extracted_to"], "rb").read() == CUBIN.read_bytes()


def test_extracted_files_can_be_read_again(tmp_path):
    assert "Wrote 5 files" in lagline("fatbin", ZSTD, "--extract", tmp_path).stdout
    images = [images_of(file, "--kernels")[0] for file in tmp_path.iterdir()]
    assert described(images) == ZSTD_IMAGES
    assert [len(image["kernels"]) for image in images] == [3] * 5
    assert b"\0" not in (tmp_path / "zstd.fatbin.1.sm_75.ptx").read_bytes()


def test_resources_are_those_of_cuobjdump():
    (cubin,) = images_of(ZSTD, "--kernels", "--arch", "90a")
    keys = ["registers", "shared_bytes", "reserved_shared_bytes", "constant_bytes", "stack_bytes"]
    assert {kernel["name"]: [kernel[key] for key in keys] for kernel in cubin["kernels"]} == {
        "solver::gather(float*, int const*)": [14, 0, 0, 544, 384],
        "void solver::transpose<16>(float*)": [11, 2048, 1024, 536, 0],
        "scale": [8, 0, 0, 540, 0],
    }


def test_ptx_kernels_are_definitions_and_have_no_figures(tmp_path):
    text = b"""// .entry in_a_comment() {}
        .version 8.0
        .target sm_90a
        .file 1 ".entry in_a_string() {"
        .extern .entry declared(.param .u64 p);
        .func helper() { ret; }
        .entry first(.param .u64 p) .pragma "nounroll"; { { /* } */ ret; } }
        .entry second() { ret; }
    """
    (found,) = images_of(written(tmp_path / "a.ptx", text), "--kernels")
    assert found["arch"] == "sm_90a"
    kernels = [(kernel["name"], kernel["registers"]) for kernel in found["kernels"]]
    assert kernels == [("first", None), ("second", None)]


@pytest.mark.parametrize(
    "options, expected",
    [
        (["--arch", "sm_75"], ["elf sm_75", "ptx sm_75"]),
        (["--arch", "80,9.0", "--arch", "sm_100a"], ["elf sm_80", "elf sm_80", "elf sm_90a"]),
        (["--max-arch", "sm_90"], ["elf sm_80", "elf sm_90a", "ptx sm_75"]),
        (["--max-arch", "sm_70"], []),
        (["--kernel", "count_nodes("], ["elf sm_80"]),
        (["--kernel", "_ZN6solver"], ZSTD_IMAGES),
        (["--source", "main.cu"], ["elf sm_80"]),
    ],
)
def test_filters(tmp_path, options, expected):
    both = written(tmp_path / "both.fatbin", ZSTD.read_bytes() + bytes(24) + MAIN.read_bytes())
    assert described(images_of(both, *options)) == expected


def test_all_adds_prelinked_and_embedded_code(tmp_path):
    file = host_file(tmp_path / "app", fatbin=MAIN, relocatable=LZ4, data=ZSTD)
    assert [image["origin"] for image in images_of(file)] == ["registered"]
    origins = sorted(image["origin"] for image in images_of(file, "--all"))
    assert origins == ["embedded"] * 5 + ["prelinked"] * 2 + ["registered"]


@pytest.mark.parametrize(
    "parts, arch, verdict, words",
    [
        ([ZSTD], "sm_103", "native", "natively"),
        ([ZSTD], "sm_120", "jit", "by JIT"),
        ([ZSTD], "sm_70", "no", "not at all"),
        ([ZSTD, MAIN], "sm_90", "partly", "partly"),
        ([ZSTD, container(ptx(sm=120))], "sm_90", "native", "natively"),
    ],
)
def test_runs_on(tmp_path, parts, arch, verdict, words):
    data = b"".join(part if isinstance(part, bytes) else part.read_bytes() for part in parts)
    file = written(tmp_path / "a.fatbin", data)
    assert listing(file, "--runs-on", arch)["runs_on"] == {"arch": arch, "verdict": verdict}
    assert lagline("fatbin", file, "--runs-on", arch).stdout.startswith(f"Runs on {arch}: {words}")


def test_linked_code_runs_by_jit_only_if_its_own_ptx_was_kept(tmp_path):
    linked = written(tmp_path / "linked", container(image(CUBIN.read_bytes())))
    other = written(tmp_path / "other", container(ptx("other")))
    for prelinked, verdict in [(LZ4, "jit"), (other, "no")]:
        file = host_file(tmp_path / "app", fatbin=linked, relocatable=prelinked)
        assert listing(file, "--runs-on", "sm_90")["runs_on"]["verdict"] == verdict


def test_a_program_without_gpu_code_is_no_error(tmp_path):
    program = host_file(tmp_path / "plain")
    assert lagline("fatbin", program).stdout.startswith("No GPU code in")
    assert lagline("fatbin", program, "--runs-on", "90").stdout.startswith("No kernels")


@pytest.mark.parametrize(
    "options, expected",
    [
        ([], "total 4 1"),
        (["--images"], "cubin 3 sm_90a zstd"),
        (["--kernels"], "11 2048 536 0 void solver::transpose<16>(float*)"),
        (["--runs-on", "sm_120"], "by JIT 0 1 0 zstd.fatbin"),
        (["--kernel", "absent"], "No GPU code passes the filters"),
        (["--help"], "--extract DIR"),
    ],
)
def test_text_fits_a_terminal(options, expected):
    text = lagline("fatbin", ZSTD.name, *options, cwd=ZSTD.parent).stdout
    assert expected in " ".join(text.split())
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize(
    "options",
    [
        ["--arch", "hopper"],
        ["--arch", "80,"],
        ["--runs-on", ""],
        ["--extract", ""],
        ["--arch", "80", "--max-arch", "90"],
        ["--runs-on", "90", "--kernel", "scale"],
    ],
)
def test_wrong_usage(options):
    result = lagline("fatbin", ZSTD, *options, status=2)
    assert options[0] in result.stderr and result.stderr.count("\n") == 1
