"""Genomes, the graph-to-array compiler, its evaluators, and network files."""
