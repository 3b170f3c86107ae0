"""The operations that Sims and activations are written in, and the means to run them on SIMD lanes."""
