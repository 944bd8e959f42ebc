"""Builds the frontend into every wheel, sdist and editable install, and the C kernel where there
is a compiler. See pyproject.toml too."""

import sys
import sysconfig
import zlib
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py
from setuptools.command.sdist import sdist

sys.path.insert(0, str(Path(__file__).parent))
import frontend_build

KERNEL = [
    f"tb_ckpt_plugin/scan/kernels/{name}" for name in ("_native.c", "arithmetic.h", "tiles.h")
]
SOURCE_DIGEST = zlib.crc32(b"".join(Path(path).read_bytes() for path in KERNEL)) >> 1
# The stable ABI has had buffers since 3.11, and does not cover builds without the GIL.
IS_STABLE_ABI = sys.version_info >= (3, 11) and not sysconfig.get_config_var("Py_GIL_DISABLED")
# Fusing a product with a sum would make results depend on the instruction set.
GNU_FLAGS = ["-std=c11", "-O3", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
MSVC_FLAGS = ["/std:c11", "/O2", "/fp:precise"]


def extension(source: str, *depends: str) -> Extension:
    return Extension(
        source.removesuffix(".c").replace("/", "."),
        [source],
        depends=list(depends),
        define_macros=[
            ("SOURCE_DIGEST", str(SOURCE_DIGEST)),
            *[("Py_LIMITED_API", "0x030b0000")] * IS_STABLE_ABI,
        ],
        py_limited_api=IS_STABLE_ABI,
        optional=True,
    )


EXTENSIONS = [extension(*KERNEL)]
if sys.platform != "win32":  # Windows has no pread.
    EXTENSIONS.append(extension("tb_ckpt_plugin/storage/_rows.c"))


class BuildKernel(build_ext):  # type: ignore[misc]
    def build_extension(self, extension: Extension) -> None:
        is_msvc = self.compiler.compiler_type == "msvc"
        extension.extra_compile_args = MSVC_FLAGS if is_msvc else GNU_FLAGS
        super().build_extension(extension)


class BuildWithFrontend(build_py):  # type: ignore[misc]
    def run(self) -> None:
        frontend_build.build()
        super().run()


class SdistWithFrontend(sdist):  # type: ignore[misc]
    def run(self) -> None:
        frontend_build.build()
        super().run()


setup(
    ext_modules=EXTENSIONS,
    cmdclass={"build_ext": BuildKernel, "build_py": BuildWithFrontend, "sdist": SdistWithFrontend},
    options={"bdist_wheel": {"py_limited_api": "cp311"}} if IS_STABLE_ABI else {},
)
