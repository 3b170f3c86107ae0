"""Evolution, the tasks that it is applied to, and run folders."""
