"""What a table of measurements shows without a model: cycles, states, ramps and drift."""
