"""Makes torch see GPUs with chosen faults. Whatever is computed on them stays on the CPU."""

import torch

OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12020). Please update"
ERRORS = {
    "old-driver": OLD_DRIVER,
    "too-new": "CUDA error: no kernel image is available for execution on the device",
    "exclusive": "CUDA error: CUDA-capable device(s) is/are busy or unavailable",
    "broken": "CUDA error: uncorrectable ECC error encountered\nFor debugging consider passing",
}
CAPABILITIES = {"V100": (7, 0), "T4": (7, 5)}


def plug_in(cards, patch=setattr):
    """Enough for the trial of each card, in any thread or process."""
    ones = torch.ones
    patch(torch, "ones", lambda *shape, device=None, **options: ones(*shape, **options))
    describe(cards, patch)


def describe(cards, patch):
    """Each card is a key of ERRORS or CAPABILITIES, "full" or "A100"."""

    def card(device):
        return cards[torch.device(device).index]

    def set_device(device):
        if card(device) in ERRORS:
            raise RuntimeError(ERRORS[card(device)])

    for name, function in {
        "device_count": lambda: len(cards),
        "set_device": set_device,
        "get_device_name": card,
        "get_device_capability": lambda device: CAPABILITIES.get(card(device), (8, 0)),
        "get_arch_list": lambda: ["sm_75", "sm_80", "sm_90a", "sm_100", "compute_120"],
        "mem_get_info": lambda device: (3e8 if card(device) == "full" else 39e9, 40e9),
        "memory_reserved": lambda _: 0,
    }.items():
        patch(torch.cuda, name, function)
