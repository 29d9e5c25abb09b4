"""Pure steps, and the thin Faust app that wires them."""
