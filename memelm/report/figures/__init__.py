"""The figures of circuits and studies. Each is a `Plot`."""
