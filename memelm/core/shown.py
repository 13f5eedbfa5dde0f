"""Results that show themselves in a notebook."""

from importlib import import_module


class ShownInNotebook:
    """`report.notebook` says how. It lies above every result, so it is loaded only when one is shown."""

    def _repr_html_(self) -> str:
        return import_module("memelm.report.notebook").as_html(self)
