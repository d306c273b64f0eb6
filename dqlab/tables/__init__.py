"""Frames and files in, typed Arrow columns out."""
