"""Repairs and fills as steps on one working frame, with undo, redo and the code that repeats them."""
