"""The one trainer, its tasks, their settings, and run folders."""
