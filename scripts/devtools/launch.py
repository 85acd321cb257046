"""`launch.py MODULE [ARGS]` runs one module of this package, without changing folder or PYTHONPATH."""

import importlib
import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    module = importlib.import_module(f"devtools.{sys.argv.pop(1)}")
    importlib.import_module("devtools.steps").run_script(module.main)
