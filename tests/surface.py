"""What programs can use: Python's public names with their parameters, and the command's flags.

Run as a script, it prints them as JSON for a release's folder in fixtures/.
"""

import enum
import importlib
import inspect
import json
import re
import subprocess
import sys

MODULES = [
    "mindrecord",
    ".config",
    ".common.exceptions",
    ".filereader",
    ".filewriter",
    ".mindpage",
    ".tools.cifar10_to_mr",
    ".tools.cifar100_to_mr",
    ".tools.csv_to_mr",
    ".tools.imagenet_to_mr",
    ".tools.mnist_to_mr",
    ".tools.tfrecord_to_mr",
    ".dataset",
    ".dataset.config",
    ".dataset.iterators",
    ".dataset.samplers",
    ".dataset.transforms",
    ".dataset.transforms.c_transforms",
    ".dataset.transforms.py_transforms",
    ".dataset.vision",
    ".dataset.vision.c_transforms",
    ".dataset.vision.py_transforms",
    ".dataset.vision.utils",
]


# Programs get these from others, since their constructors take private objects, or are NumPy's and change with it.
NOT_CONSTRUCTED = ("Dataset", "Iterator", "Tensor", "BatchDataset", "RepeatDataset", "ConcatDataset")


def parameters(function):
    """Those that may be given by position, and those that only have a name. An optional one ends in `=`."""
    if isinstance(function, enum.EnumMeta):
        return ""  # Its parameters are Python's own, and change with that.
    try:
        found = [one for one in inspect.signature(function).parameters.values() if one.name not in ("self", "cls")]
    except (TypeError, ValueError):
        return ""
    names = [[], []]
    for one in found:
        if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            names[one.kind == one.KEYWORD_ONLY].append(one.name + "=" * (one.default is not one.empty))
    return " * ".join(map(" ".join, names)).strip(" ").removesuffix("*").strip()


def is_ours(value):
    return (getattr(value, "__module__", None) or "").startswith("mindrecord")


def members(value):
    owners = [owner for owner in getattr(value, "__mro__", ()) if is_ours(owner)]
    return sorted({name for owner in owners for name in vars(owner) if not name.startswith("_")})


def python_names():
    names, seen = {}, set()
    for module in (importlib.import_module(name, "mindrecord") for name in MODULES):
        listed = getattr(module, "__all__", None)
        for name, value in ((name, getattr(module, name)) for name in dir(module)):
            is_own = getattr(value, "__module__", None) == module.__name__
            is_offered = name in (listed or ()) or is_own or (is_ours(value) and hasattr(module, "__path__"))
            if is_offered and not name.startswith("_"):
                names[f"{module.__name__}:{name}"] = None if name in NOT_CONSTRUCTED else parameters(value)
                for member in members(value) if id(value) not in seen else ():
                    names[f"{module.__name__}:{name}.{member}"] = parameters(getattr(value, member))
                seen.add(id(value))
    return names


def flags():
    def usage(*line):
        return subprocess.check_output([sys.executable, "-m", "mindrecord", *line, "--help"], text=True)

    commands = re.findall(r"^  (?!help)([a-z]+)  ", usage(), re.MULTILINE)
    listed = {name: re.findall(r"^ +(-\w\b)?,? ?(--[\w-]+)?", usage(name), re.MULTILINE) for name in commands}
    return {name: " ".join(sorted({flag for pair in pairs for flag in pair if flag})) for name, pairs in listed.items()}


if __name__ == "__main__":
    print(json.dumps({"python": python_names(), "flags": flags()}, indent=0))
