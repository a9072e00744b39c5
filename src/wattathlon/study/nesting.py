"""The rules of nesting live in `host`, since the far side needs them too."""

from wattathlon.host.nesting import INSIDE_A_NODE, OUTERMOST, nest, regroup

__all__ = ["INSIDE_A_NODE", "OUTERMOST", "nest", "regroup"]
