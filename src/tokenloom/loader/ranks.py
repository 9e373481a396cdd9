"""Finds this process's place among the data-parallel replicas."""

from __future__ import annotations

import os
import sys

from ..errors import RecipeError
from ..recipe.checks import whole_number

# Rank and size, as each launcher gives them. A process also inherits those of the launchers around its own,
# so the order is from the inside out: torchrun, then Open MPI or MPICH, then Slurm's srun.
_TORCHRUN = ("RANK", "WORLD_SIZE")
_MPI = (("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"), ("PMI_RANK", "PMI_SIZE"))
_SLURM = ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")
_MOST_RANKS = 2**24


def job_place() -> tuple[int | None, int]:
    """The global rank, if it is known, and size. A framework is asked only if the user has imported it."""
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    jax = sys.modules.get("jax")
    if jax and getattr(jax.distributed, "is_initialized", bool)():
        return jax.process_index(), jax.process_count()
    torchrun, mpi = _place_from(_TORCHRUN), _place_from(*_MPI)
    # A cluster may set RANK for each machine and run mpirun inside. Only a real torchrun adds LOCAL_RANK.
    if torchrun and mpi and mpi[1] > torchrun[1] and "LOCAL_RANK" not in os.environ:
        raise RecipeError(
            f"WORLD_SIZE is {torchrun[1]} but MPI started {mpi[1]} processes, so some may share a rank: "
            "unset RANK and WORLD_SIZE, or give dp_rank and dp_size as numbers"
        )
    return torchrun or mpi or _place_from(_SLURM) or (0, 1)


def _place_from(*launchers: tuple[str, str]) -> tuple[int | None, int] | None:
    for rank_variable, size_variable in launchers:
        rank, size = os.environ.get(rank_variable, ""), os.environ.get(size_variable, "")
        if size.isdecimal() and int(size) > 0:
            return int(rank) if rank.isdecimal() else None, int(size)
    return None


def resolve_ranks(dp_rank: object, dp_size: object) -> tuple[int, int]:
    if dp_rank == "auto":
        rank, size = job_place()
        if rank is None:
            raise RecipeError(
                f"dp_rank: auto found a job of {size} processes but no rank: set RANK, or dp_rank"
            )
        if dp_size not in (None, "auto", size):
            raise RecipeError(
                f"dp_rank: auto found {size} processes, but dp_size is {dp_size!r}: give both as numbers"
            )
        return rank, size
    if dp_rank is None and dp_size is None:
        check_alone()
        return 0, 1
    if dp_size is None or (dp_rank is None and dp_size != 1):
        raise RecipeError("give dp_rank and dp_size together, or dp_rank: auto")
    size = whole_number(dp_size, "dp_size", most=_MOST_RANKS)
    return whole_number(dp_rank or 0, f"dp_rank (with dp_size {size})", 0, size - 1), size


def check_alone() -> None:
    if (size := job_place()[1]) > 1:
        raise RecipeError(
            f"this job has {size} processes, so the loader must be told its place, or all would train on the "
            'same rows. Pass dp_rank="auto" for DDP and FSDP. With tensor or pipeline parallelism, pass the '
            "data-parallel dp_rank and dp_size. For every row in every process, pass dp_rank=0, dp_size=1"
        )


def check_not_one_of_many_workers() -> None:
    data = sys.modules.get("torch.utils.data")
    worker = data.get_worker_info() if data else None
    if worker and worker.num_workers > 1:
        raise RecipeError(
            f"each of this DataLoader's {worker.num_workers} workers would yield every batch. Use "
            "num_workers=0: the loader prefetches on its own threads, and `threads` sets how many"
        )
