"""Pulses inside an array: half-selected cells, sneak paths and the far corner."""
