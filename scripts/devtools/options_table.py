"""Rewrites the table of options in docs/command-line.md: python -m scripts.devtools.options_table"""

import re
from typing import get_args

from releasecheck.config.table import OPTIONS, help_of

from .steps import CHECKOUT

PAGE = CHECKOUT / "docs/command-line.md"
_HEAD = "| Option | Meaning |\n|---|---|\n"


def with_current_table(page: str) -> str:
    lines = []
    for option in OPTIONS.values():
        value = option.metavar or "|".join(get_args(option.kind))
        usage = f"{option.flag} {value}".strip().replace("|", "\\|")
        lines.append(f"| `{usage}` | {help_of(option)} |\n")
    before, _, rest = page.partition(_HEAD)
    after = re.sub(r"\A(\|.*\n)*", "", rest)
    return before + _HEAD + "".join(lines) + after


if __name__ == "__main__":
    PAGE.write_text(with_current_table(PAGE.read_text()))
