"""The description of a circuit, from which any number of chips can be made."""

import tomllib
from pathlib import Path
from typing import Self

from memelm.core.shown import ShownInNotebook
from memelm.hardware.chip import Chip
from memelm.hardware.tables.curve import DESIGN_FOLDER
from memelm.hardware.tables.design import DesignTables

PRESETS = Path(__file__).parent / "presets"


class Design(DesignTables, ShownInNotebook):
    """A validated circuit description. `Design()` is ideal hardware; each table may be given as a dict."""

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a TOML design file."""
        token = DESIGN_FOLDER.set(Path(path).parent)
        try:
            return cls(**tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
        except UnicodeDecodeError:
            raise ValueError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        finally:
            DESIGN_FOLDER.reset(token)

    @classmethod
    def preset(cls, name: str = "default") -> Self:
        """A packaged design."""
        if name not in _preset_names():
            raise ValueError(f"There is no preset {name!r}. The presets are: {', '.join(_preset_names())}.")
        return cls.load(PRESETS / f"{name}.toml")

    @classmethod
    def resolve(cls, source: str | Path) -> Self:
        """A design file or, where there is no such file, a preset of that name."""
        if Path(source).is_file():
            return cls.load(source)
        if source not in _preset_names():
            raise ValueError(
                f"{source} is neither a design file nor a preset ({', '.join(_preset_names())})."
            )
        return cls.preset(str(source))

    def chip(self, seed: int = 0, read_seed: int = 0) -> Chip:
        """One chip. `seed` fixes its lasting faults, and `read_seed` changes only its noise."""
        return Chip(self, seed, read_seed)


def _preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.toml"))
