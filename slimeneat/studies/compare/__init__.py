"""The matched study against neat-python, behind `slimeneat compare`."""
