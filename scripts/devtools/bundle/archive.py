"""Join the start-up script and the packed tree into one file."""

import gzip
import hashlib
import io
import platform
import tarfile
from pathlib import Path

HEADER = Path(__file__).with_name("header.sh")
PAGE_KB = 4


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    mode = 0o700 if member.mode & 0o100 else 0o600
    # A deep copy would copy the whole archive with each member.
    return member.replace(mode=mode, mtime=0, uid=0, gid=0, uname="", gname="", deep=False)


def write(tree: Path, out: Path) -> None:
    packed = io.BytesIO()
    # GNU tar and gzip: the two formats that every busybox reads.
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT) as tar:
        for part in sorted(tree.iterdir()):
            tar.add(part, part.name, filter=anonymous)
    payload = gzip.compress(packed.getvalue(), compresslevel=6, mtime=0)

    header = HEADER.read_text()
    sizes = [path.stat().st_size for path in tree.rglob("*") if path.is_file()]
    facts = {
        "BUILD": hashlib.sha256(payload).hexdigest()[:16],
        "MACHINE": platform.machine(),
        "FILES": len(sizes),
        "UNPACKED_KB": sum(size // (PAGE_KB * 1024) + 1 for size in sizes) * PAGE_KB,
        "TAR_BYTES": packed.tell(),
        "PAYLOAD_LINE": header.count("\n") + 1,
    }
    for name, value in facts.items():
        header = header.replace(f"@{name}@", str(value))
    out.write_bytes(header.encode() + payload)
    out.chmod(0o755)
