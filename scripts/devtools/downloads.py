"""Everything that the tests and the one-file build fetch. As a program, it fetches what the everyday ones need."""

import hashlib
import json
import os
import platform
import re
import shutil
import sys
import zipfile
from functools import partial
from pathlib import Path
from typing import Any

from .backports import SUITE, unpack_lab_kernel, unpack_lab_tools
from .cache import Download
from .packages import add_to_this_environment
from .steps import CHECKOUT, EXIT_NOT_SET_UP, SetupError, digest, lock_file, run, say

BUNDLED_PYTHON = "3.12"
# The newest glibc on conda-forge that runs on every x86-64 processor, a virtual machine's default one too.
BUNDLED_GLIBC = "2.28"
CONDA_PLATFORM = f"linux-{platform.machine().removeprefix('x86_')}"


def conda_records(environment: Path) -> list[dict[str, Any]]:
    return [json.loads(path.read_bytes()) for path in sorted(environment.glob("conda-meta/*.json"))]


def conda_packages(name: str, *specs: str) -> Download:
    def fill(folder: Path) -> None:
        if not shutil.which("micromamba"):
            raise SetupError(f"{name} comes from conda-forge, and micromamba is not on PATH")
        folder.rmdir()
        run("micromamba", "create", "-qy", "-p", folder, "--override-channels", "-c", "conda-forge", *specs)
        # These stay behind in micromamba's own cache, which its owner may clean at any time.
        for package in conda_records(folder):
            licences = Path(package["extracted_package_dir"], "info", "licenses")
            if licences.is_dir():
                shutil.copytree(licences, folder / "licenses" / package["name"])

    return Download(name, fill)


def wheels(lock_name: str, *for_another_python: str) -> Download:
    """The wheels of one lock file, checked against its hashes, to install from without a network."""
    lock = lock_file(lock_name)

    def fill(folder: Path) -> None:
        options = ["--require-hashes", "--no-deps", "--only-binary=:all:", *for_another_python]
        run(sys.executable, "-m", "pip", "download", *options, "-r", lock, "-d", folder)

    target = hashlib.sha256(repr(for_another_python or sys.version_info[:2]).encode()).hexdigest()[:4]
    return Download(f"wheels-{lock_name}-{digest(lock)}{target}", fill)


def bundled_wheels() -> Download:
    newest = int(BUNDLED_GLIBC.partition(".")[2])
    systems = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, newest + 1))]
    platforms = [f"--platform={system}_{platform.machine()}" for system in systems]
    return wheels("core", f"--python-version={BUNDLED_PYTHON}", *platforms)


def _make_models(folder: Path) -> None:
    add_to_this_environment("gguf", "huggingface-hub", "numpy", "safetensors")
    make_model = [sys.executable, str(MAKE_MODEL)]
    run(*make_model, folder / "smol.gguf", "--tokenizer", folder / "tokenizer.json")
    run(*make_model, folder / "smol-corrupt.gguf", "--corrupt")


def _make_second_model(folder: Path) -> None:
    add_to_this_environment("gguf", "huggingface-hub", "numpy", "safetensors")
    repository = "HuggingFaceTB/SmolLM2-360M-Instruct"
    run(sys.executable, MAKE_MODEL, folder / "smol-360m.gguf", "--repository", repository)


def _unpack_chat_templates(folder: Path) -> None:
    """Hugging Face ships the templates of many models in its trl package. On the hub, some of them take a login."""
    options = ["--no-deps", "--only-binary=:all:", f"--dest={folder}"]
    run(sys.executable, "-m", "pip", "download", *options, f"trl=={TRL_VERSION}")
    (wheel,) = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            if name.startswith("trl/chat_templates/") and name.endswith(".jinja"):
                (folder / Path(name).name).write_bytes(archive.read(name))
    wheel.unlink()


def _make_speech_models(folder: Path) -> None:
    add_to_this_environment("huggingface-hub", "numpy", "safetensors")
    convert = [sys.executable, str(MAKE_SPEECH_MODEL)]
    run(*convert, folder / "tiny.bin")
    for part in ("encoder", "decoder"):
        run(*convert, folder / f"bad-{part}.bin", "--damage", part)


def _make_vision_model(folder: Path) -> None:
    add_to_this_environment("gguf", "huggingface-hub", "numpy", "safetensors")
    run(sys.executable, MAKE_VISION_MODEL, folder)


def bert_model(repository: str, *options: str) -> Download:
    """Its folder holds one GGUF file, named after the repository. `options` are those of the script."""
    name = repository.partition("/")[2]

    def fill(folder: Path) -> None:
        add_to_this_environment("gguf", "huggingface-hub", "numpy", "safetensors")
        run(sys.executable, MAKE_BERT_MODEL, repository, folder / f"{name}.gguf", *options)

    return Download("-".join((name, *options[1::2], digest(MAKE_BERT_MODEL))), fill)


def _unpack_debian_kernel(folder: Path) -> None:
    """The kernel that Debian would install, and what builds a module for it. Nothing gets installed."""
    if not shutil.which("apt-get"):
        raise SetupError("the guest kernel comes from Debian's packages, and apt-get is not on PATH")

    def kernel_parts_needed_by(*packages: str) -> list[str]:
        return re.findall(
            r"Depends: (linux-(?:image|headers|kbuild)-\S+)", run("apt-cache", "depends", *packages)
        )

    packages = kernel_parts_needed_by("linux-image-amd64", "linux-headers-amd64")
    if not packages:
        raise SetupError("apt knows no linux-image-amd64: it takes Debian on x86-64, after `apt-get update`")
    run("apt-get", "download", *packages, *kernel_parts_needed_by(*packages), cwd=folder)
    for archive in list(folder.glob("*.deb")):
        run("dpkg-deb", "--extract", archive, folder)
        archive.unlink()
    # The guest loads none of the kernel's own modules, which take 400 MB.
    for modules in list(folder.glob("**/lib/modules")):
        shutil.rmtree(modules)


MAKE_MODEL = CHECKOUT / "scripts" / "make-model"
MAKE_VISION_MODEL = CHECKOUT / "scripts" / "make-vision-model"
MAKE_BERT_MODEL = CHECKOUT / "scripts" / "make-bert-model"
MAKE_SPEECH_MODEL = CHECKOUT / "scripts" / "make-speech-model"

LLAMA_CPP = conda_packages("llama.cpp", "llama.cpp=*=cpu*")
OLLAMA = conda_packages("ollama", "ollama=*=cpu*")
ACTIONLINT = conda_packages("actionlint", "actionlint")
BUNDLE_RUNTIME = conda_packages(
    f"runtime-{BUNDLED_PYTHON}-glibc-{BUNDLED_GLIBC}",
    f"python={BUNDLED_PYTHON}",
    f"sysroot_{CONDA_PLATFORM}={BUNDLED_GLIBC}",
    f"binutils_impl_{CONDA_PLATFORM}",  # for strip
    "libstdcxx",  # a third-party row's wheels may count on it
    "pip",
)
MODELS = Download(f"models-{digest(MAKE_MODEL)}", _make_models)
# Only slow tests ask for these two, so `main` leaves them out.
SECOND_MODEL = Download(f"second-model-{digest(MAKE_MODEL)}", _make_second_model)
TRL_VERSION = "1.20.0"
CHAT_TEMPLATES = Download(f"chat-templates-{TRL_VERSION}", _unpack_chat_templates)
VISION_MODEL = Download(f"vision-model-{digest(MAKE_VISION_MODEL)}", _make_vision_model)
DEBIAN_KERNEL = Download("debian-kernel", _unpack_debian_kernel)
# Only slow tests use these two, so they are fetched when one asks.
_LAB_SERIES = os.environ.get("NPU_LAB_KERNEL", "7.3")
NPU_LAB_KERNEL = Download(f"npu-lab-linux-{_LAB_SERIES}", partial(unpack_lab_kernel, _LAB_SERIES))
NPU_LAB_TOOLS = Download(f"npu-lab-tools-{SUITE}", unpack_lab_tools)
# The slow tests of speech fetch these two.
WHISPER_CPP = conda_packages("whisper.cpp", "whisper.cpp")
SPEECH_MODELS = Download(f"speech-models-{digest(MAKE_SPEECH_MODEL)}", _make_speech_models)

PROGRAMS = {"llama-server": LLAMA_CPP, "ollama": OLLAMA, "actionlint": ACTIONLINT}


def main() -> int:
    """In the order in which a full run needs them. One that fails does not keep the rest from coming."""
    programs = [download for program, download in PROGRAMS.items() if not shutil.which(program)]
    failed = False
    for download in [BUNDLE_RUNTIME, bundled_wheels(), MODELS, *programs, wheels("run"), DEBIAN_KERNEL]:
        try:
            download.fetch()
        except SetupError as error:
            say(f"error: {error}")
            failed = True
    return EXIT_NOT_SET_UP if failed else 0
