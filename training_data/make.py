"""Solve and train the built-in emulators anew: python training_data/make.py [STUDY…]."""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import emulator as eis
from emulator.cli.output import progress
from emulator.study.files import BUILT_IN

if __name__ == "__main__":
    for name in sys.argv[1:] or BUILT_IN:
        with TemporaryDirectory() as folder:
            runs = 1000 if name.endswith("-probe") else 2000 if name == "fat-surgery" else None
            eis.build(name, Path(folder, f"{name}.json"), runs, progress=progress)
            for path in Path(folder).glob(f"{name}.*"):
                shutil.copy(path, Path(__file__).parent)
