"""The default strategy: who should probe what, and what their reports say to each peer.

Start at `survey`, the public side, and `predictor`, the private. All that peers must agree on is
fixed-point arithmetic (`fixed`). Floating point is kept to what each peer decides for itself.
"""
