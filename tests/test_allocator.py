import platform
import re
import resource
from pathlib import Path

import pytest

from tfwpl.allocator import reusing_memory

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
PAGES = 200 * 2**20 // resource.getpagesize()


def faults_in_a_step():
    before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
    blocks = [b"x" * 20 * 2**20 for _ in range(10)]
    del blocks
    return resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before


def resident_megabytes():
    return int(re.findall(r"VmRSS:\s+(\d+)", Path("/proc/self/status").read_text())[0]) // 1024


def test_memory_is_reused_inside_the_block_and_returned_after_it():
    with reusing_memory():
        faults_in_a_step()
        assert faults_in_a_step() < PAGES / 100
        held = resident_megabytes()
    assert resident_megabytes() < held - 150


def test_a_users_own_settings_are_left_alone(monkeypatch):
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "1000")
    monkeypatch.setattr("ctypes.CDLL", lambda _: pytest.fail("the allocator was touched"))
    with reusing_memory():
        pass
