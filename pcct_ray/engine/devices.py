"""Holding a worker to the device that Ray gave it."""

import os
import socket

import ray

from pcct_ray.errors import PcctError, first_line


def claim_device() -> bool:
    """Return whether this worker computes on a GPU. One that was given a GPU and cannot use it is an error."""
    if not ray.get_gpu_ids():
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # Ray leaves every card visible to a worker that asked for none.
        return False

    import torch

    from pcct_ray.models.precision import has_logical_gpus

    if has_logical_gpus():
        return False
    try:
        # torch also calls a card available that it has no kernels for, so one is run.
        torch.ones(2, device="cuda").sum().item()
    except (AssertionError, RuntimeError) as error:
        raise PcctError(
            f"The worker on {socket.gethostname()} was given a GPU that torch {torch.__version__} cannot use "
            f"({first_line(error)}). Install a CUDA build of torch and a driver that is new enough for it, "
            "or keep to the CPUs with --gpus 0."
        ) from None
    # This switch is the whole process's. Were it on, a thread that leaves `bf16` would put it back under another.
    torch.backends.cuda.enable_cudnn_sdp(False)
    return True
