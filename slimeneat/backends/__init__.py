"""Where the work runs: SIMD kernels on the CPU, batched torch, or a Ray cluster."""
