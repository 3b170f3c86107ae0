"""Loading, playing and scoring agents, on a Sim or on a Gymnasium env."""
