import psutil
import pytest

from mixreg import MixregError
from mixreg.core import limits

GB = 10**9
SYSTEMS = {
    "a container": ("0::/", {"memory.max": GB}),
    "a batch job": ("0::/job/step", {"job/memory.max": GB, "job/step/memory.max": "max"}),
    "an older container": ("4:memory:/docker/1f\n0::/", {"memory/memory.limit_in_bytes": GB}),
    "an older job": (
        "2:cpu:/\n4:blkio,memory:/job",
        {"memory/memory.limit_in_bytes": 2**63 - 4096, "memory/job/memory.limit_in_bytes": GB},
    ),
}


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_memory_of_a_container_is_its_own(system, tmp_path, monkeypatch):
    groups, files = SYSTEMS[system]
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(limits, "SYSTEM", tmp_path)
    limits.check_memory(0.9 * GB, "It needs")
    with pytest.raises(MixregError, match=r"1\.5 GB, and this machine has 1\.0 GB"):
        limits.check_memory(1.5 * GB, "It needs")
    assert limits.free_memory() < GB


def test_without_control_groups_the_memory_is_the_machines(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "SYSTEM", tmp_path)
    assert limits.total_memory() == psutil.virtual_memory().total
