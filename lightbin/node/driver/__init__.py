"""The protocol on real links, a store and a clock, and what an application sees of it."""
