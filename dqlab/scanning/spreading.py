"""Running one function over many parts, on threads or on Dask. Validation needs it too, so it lies lower."""

from dqlab.state.spreading import ahead, checked_client, each, in_a_tree, stop_if_given_up

__all__ = ["ahead", "checked_client", "each", "in_a_tree", "stop_if_given_up"]
