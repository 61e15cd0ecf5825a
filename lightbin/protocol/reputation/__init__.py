"""How far one peer should trust each other peer, given who says that they trust whom."""
