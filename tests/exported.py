"""Running exported files, each in its own language's tools."""

import ctypes
import itertools
import re
import runpy
import shutil
import subprocess

import numpy as np
import onnxruntime
import pytest

STRICT = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", "-Wdouble-promotion"]
_LIBRARIES = itertools.count()


def compile_c(paths, *options):
    if shutil.which("gcc") is None:
        pytest.skip("gcc is not installed")
    library = paths[0].with_name(f"library{next(_LIBRARIES)}.so")
    command = ["gcc", *STRICT, *options, "-shared", "-fPIC", "-o", library, *paths, "-lm"]
    subprocess.run(command, check=True)
    return ctypes.CDLL(str(library))


# GLSL's scalar functions and qualifiers in C++, all in float.
GLSL_SHIM = """
#include <cmath>
using std::abs, std::exp, std::isnan, std::log, std::pow, std::sin, std::sqrt;
static inline float max(float a, float b) { return a < b ? b : a; }
static inline float sign(float z) { return z > 0 ? 1 : z < 0 ? -1 : 0; }
#define highp
#define in const
#define out
#undef __VERSION__
#define __VERSION__ 330
"""


def compile_glsl(paths):
    """The shaders' functions as C++, with every constant a float. Call them with `call_c`."""
    if shutil.which("g++") is None:
        pytest.skip("g++ is not installed")
    code = "".join(path.read_text(encoding="ascii") for path in paths)
    # An array constructor is the one construct that C++ spells otherwise.
    code = re.sub(r"= \w+\[\d+\]\((.*?)\);", r"= {\1};", code, flags=re.DOTALL)
    library = paths[0].with_name(f"library{next(_LIBRARIES)}.so")
    options = ["-std=c++17", "-fsingle-precision-constant", "-Werror=double-promotion"]
    command = ["g++", *options, "-shared", "-fPIC", "-o", library, "-x", "c++", "-"]
    subprocess.run(command, input=f'{GLSL_SHIM}extern "C" {{\n{code}}}', text=True, check=True)
    return ctypes.CDLL(str(library))


def call_c(function, x, outputs, dtype=np.float64):
    """The outputs for each row, and whether it was said to be outside."""
    x, y = np.ascontiguousarray(x, dtype), np.full((len(x), outputs), np.nan, dtype)
    function.argtypes = [ctypes.c_void_p] * 2
    outside = [function(row.ctypes.data, out.ctypes.data) for row, out in zip(x, y, strict=True)]
    return y.astype(np.float64), np.array(outside)


def run_c(path, x, outputs, dtype=np.float64, options=()):
    name = re.search(r"^int (\w+)\(", path.read_text(encoding="utf-8"), re.MULTILINE)[1]
    return call_c(compile_c([path], *options)[name], x, outputs, dtype)


def run_python(path, x):
    module = runpy.run_path(str(path))
    return tuple(np.array([module[name](row) for row in x]) for name in ("predict", "outside"))


def onnx_session(source, optimised=False):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(
        source if isinstance(source, bytes) else str(source), options
    )


def run_onnx(source, x):
    """All outputs side by side, for a graph with one input, a row at a time."""
    session = onnx_session(source)
    (feed,) = session.get_inputs()
    shape = [length if isinstance(length, int) else 1 for length in feed.shape]
    rows = x.astype(np.float64 if "double" in feed.type else np.float32)
    results = (session.run(None, {feed.name: row.reshape(shape)}) for row in rows)
    return np.array([np.concatenate([part.ravel() for part in parts]) for parts in results])


def validate_glsl(paths, version):
    """Compile and link each file inside a fragment shader."""
    if shutil.which("glslangValidator") is None:
        pytest.skip("glslangValidator is not installed")
    shader = paths[0].with_suffix(".frag")
    sources = "".join(path.read_text(encoding="ascii") for path in paths)
    shader.write_text(f"#version {version}\n{sources}\nvoid main() {{}}\n")
    finished = subprocess.run(["glslangValidator", "-l", shader], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout
