"""v1/ holds what the first release wrote. Never write a sample again: a new format gets a new one."""

from pathlib import Path

from autotune.codegen import Compiler
from autotune.core.machine import host
from autotune.library import write_library

V1 = Path(__file__).with_name("v1")


def write_for(isa, folder, winners):
    folder.parent.mkdir(exist_ok=True)
    options = {"compiler": Compiler.find(), "isa": isa, "caches": host().caches, "thread_counts": [1]}
    write_library(folder, name=folder.name, winners=winners, records={}, **options)
    return folder
