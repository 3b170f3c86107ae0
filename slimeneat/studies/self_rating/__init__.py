"""The study behind `slimeneat self-rate`: can networks that rate networks guide mutation?"""
