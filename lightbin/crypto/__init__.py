"""Thin wrappers over standard primitives: Ed25519, SHA-256 and ChaCha20."""
