"""Cells written by voltage pulses, through a dynamic model of the device."""
