from pathlib import Path

from spack.package import conflicts, depends_on, join_path, requires, resource, variant, version
from spack_repo.builtin.build_systems.cmake import CMakePackage


class Lagline(CMakePackage):
    """A profiler for unmodified MPI, CUDA, Kokkos and threaded programs. It says where a job's
    time went and why the run was slow."""

    # The checkout that holds this recipe.
    git = (Path(__file__).resolve().parent / "../../../../../..").resolve().as_uri()

    version("main", branch="main")

    variant("otf2", default=True, description="Export traces as OTF2")
    variant("libpfm", default=True, description="Take the processor's own names for its counters")

    requires("platform=linux")
    conflicts("%gcc@:10", msg="Lagline needs C++20")

    # No MPI and no CUDA: one build serves whichever the program loads.
    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.21:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("boost@1.75:", type="build")
    depends_on("cereal@1.3:", type="build")
    depends_on("cli11@2.1:", type="build")
    depends_on("elfutils")
    depends_on("fmt@9.1:")
    depends_on("libiberty+pic")
    depends_on("lz4")
    depends_on("sqlite")
    depends_on("zlib-api")
    # The injected library takes the static one, which only this build makes position-independent.
    depends_on("zstd libs=shared,static build_system=cmake")
    depends_on("otf2@3:", when="+otf2")
    depends_on("libpfm4", when="+libpfm")

    # Only headers, and not one of Spack's packages.
    resource(
        name="protozero",
        git="https://github.com/mapbox/protozero.git",
        commit="f379578a3f7c8162aac0ac31c2696de09a5b5f93",  # 1.7.1
        placement="protozero",
    )

    sanity_check_is_file = [
        "bin/lagline",
        "lib/lagline/liblagline.so",
        "lib/lagline/lagline-observer",
    ]

    def cmake_args(self):
        protozero = join_path(self.stage.source_path, "protozero", "include")
        return [
            self.define("BUILD_TESTING", False),
            self.define("CMAKE_UNITY_BUILD", True),
            self.define("PROTOZERO_INCLUDE_DIR", protozero),
            self.define_from_variant("LAGLINE_OTF2", "otf2"),
        ]
