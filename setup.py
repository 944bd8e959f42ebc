"""Builds the frontend into every wheel, sdist and editable install. See pyproject.toml too."""

import sys
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py
from setuptools.command.sdist import sdist

sys.path.insert(0, str(Path(__file__).parent))
import frontend_build


class BuildWithFrontend(build_py):  # type: ignore[misc]
    def run(self) -> None:
        frontend_build.build()
        super().run()


class SdistWithFrontend(sdist):  # type: ignore[misc]
    def run(self) -> None:
        frontend_build.build()
        super().run()


setup(cmdclass={"build_py": BuildWithFrontend, "sdist": SdistWithFrontend})
