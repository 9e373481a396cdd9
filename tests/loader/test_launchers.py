"""A process's place and its share of the cores, as launchers and containers tell them."""

import os

import pytest
from support.loaders import make_loader

import tokenloom as tl
from tokenloom import _threads

SLURM = {"SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "2"}
OPEN_MPI = {"OMPI_COMM_WORLD_RANK": "5", "OMPI_COMM_WORLD_SIZE": "8"}
MPICH = {"PMI_RANK": "2", "PMI_SIZE": "4"}
TORCHRUN = {"RANK": "0", "WORLD_SIZE": "3", "LOCAL_RANK": "0"}


@pytest.fixture
def place(three, monkeypatch):
    def place(variables, **keys):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        loader = make_loader(sources=three, **{"dp_rank": "auto", **keys})
        return loader.dp_rank, loader.dp_size

    return place


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        (SLURM, (1, 2)),
        (SLURM | OPEN_MPI, (5, 8)),
        (SLURM | MPICH, (2, 4)),
        (SLURM | MPICH | OPEN_MPI, (5, 8)),
        (SLURM | OPEN_MPI | TORCHRUN, (0, 3)),
        (OPEN_MPI | {"RANK": "5", "WORLD_SIZE": "8"}, (5, 8)),
    ],
)
def test_the_innermost_launcher_gives_the_rank(place, variables, expected):
    assert place(variables) == expected


def test_mpirun_inside_a_step_of_one_task_is_not_taken_for_a_lone_process(place):
    with pytest.raises(tl.RecipeError, match="8 processes"):
        place({"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "1"} | OPEN_MPI, dp_rank=None)


def test_a_rank_for_each_machine_around_mpirun_is_refused(place):
    variables = {"RANK": "1", "WORLD_SIZE": "2"} | OPEN_MPI
    with pytest.raises(tl.RecipeError, match="WORLD_SIZE is 2 but MPI started 8"):
        place(variables)
    assert list(make_loader(sources=[[{"text": "salt"}]], dp_rank=5, dp_size=8))


def version_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": f"{quota}\n", f"{folder}/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"cpu.max": "400000 100000\n"}, 4),
        ("0::/", {"cpu.max": "150000 100000\n"}, 2),
        ("0::/", {"cpu.max": "1000 100000\n"}, 1),
        ("0::/", {"cpu.max": "max 100000\n"}, 96),
        ("0::/", {"cpu.max": "20000000 100000\n"}, 96),
        ("0::/pod/job", {"pod/cpu.max": "600000 100000\n", "pod/job/cpu.max": "max 100000\n"}, 6),
        ("5:cpuset:/\n4:cpu,cpuacct:/job\n0::/", version_1("cpu,cpuacct/job", 300000), 3),
        ("4:cpu:/docker/named-as-the-host-sees-it", version_1("cpu", 800000), 8),
        ("4:cpu:/", version_1("cpu", -1), 96),
        (None, {}, 96),
    ],
)
def test_a_cpu_quota_caps_the_cores(tmp_path, monkeypatch, groups, files, cores):
    for name, text in {**files, **({"own": groups} if groups else {})}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(_threads, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(_threads, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(96), raising=False)
    assert _threads.usable_cores() == cores
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    assert _threads.usable_cores() == max(1, cores // 2)
