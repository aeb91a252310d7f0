"""Peak memory of every loss's value and gradient at batch 65,536, above the idle process. Linux."""

import re
from pathlib import Path

from loss_cases import SURROGATES, WEIGHTINGS, batch, our_loss, with_gradient


def megabytes(field: str) -> int:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) // 1024


if __name__ == "__main__":
    # One baseline for all, so memory that an earlier loss freed but kept counts against the next.
    idle = megabytes("VmRSS")
    for share in (0.02, 0.5):
        for surrogate in SURROGATES:
            for weighting in WEIGHTINGS:
                Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
                with_gradient(our_loss(surrogate, weighting), *batch(2**16, share), xla=False)()
                peak = megabytes("VmHWM") - idle
                print(f"{share:.0%} positives, {surrogate}, {weighting}: {peak} MB", flush=True)
