import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from dask_wnn._kernels.simd import HAS_AVX512

TARGETS = {"generic": {"NUMBA_CPU_NAME": "generic"}}
if platform.machine() in ("x86_64", "AMD64"):
    # The blocks and bundles that this CPU does not use, in AVX2 instructions.
    features = "+avx2,+fma" + ("" if HAS_AVX512 else ",+avx512f,-avx512f")
    TARGETS["other x86"] = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": features}


@pytest.mark.parametrize("target", TARGETS)
def test_kernels_are_right_on_other_processors(target):
    tests = Path(__file__).with_name("test_kernels.py")
    chosen = "shape or accurate or other_rows or scratch"
    command = [sys.executable, "-m", "pytest", "-q", tests, "-k", chosen]
    environment = os.environ | TARGETS[target]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
