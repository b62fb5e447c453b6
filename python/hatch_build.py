"""Builds the static binary into the wheel, for GOOS and GOARCH. Needs Go, and the rest of the repository."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

RELEASE = os.environ.get("KERNFLOW_VERSION", "v0.0.0-dev")
VERSION = RELEASE.removeprefix("v")

PLATFORMS = {
    "linux/amd64": "manylinux_2_17_x86_64.musllinux_1_1_x86_64",
    "linux/arm64": "manylinux_2_17_aarch64.musllinux_1_1_aarch64",
    "darwin/amd64": "macosx_12_0_x86_64",
    "darwin/arm64": "macosx_12_0_arm64",
    "windows/amd64": "win_amd64",
    "windows/arm64": "win_arm64",
}


class BuildBinary(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        repository = Path(self.root).parent
        if not shutil.which("go") or not (repository / "go.mod").exists():
            raise RuntimeError("to build kernflow takes Go, and a clone of its whole repository; or install a wheel")

        def run(*command: str) -> str:
            environment = os.environ | {"CGO_ENABLED": "0"}
            return subprocess.check_output(command, cwd=repository, env=environment, text=True).strip()

        self.scratch = tempfile.TemporaryDirectory()
        flags = f"-s -w -X {run('go', 'list', '-m')}/internal/cli/program.version={RELEASE}"
        run(
            "go",
            "build",
            "-buildvcs=false",
            "-trimpath",
            "-ldflags",
            flags,
            "-o",
            f"{self.scratch.name}/",
            "./cmd/kernflow",
        )
        shutil.copy(repository / "LICENSE", self.scratch.name)
        if licences := os.environ.get("KERNFLOW_LICENCES"):
            shutil.copytree(licences, Path(self.scratch.name, "licences"))
        platform = PLATFORMS["/".join(run("go", "env", "GOOS", "GOARCH").split())]
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")
        build_data["force_include"][self.scratch.name] = "kernflow/bin"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
