"""Which clusters of a table's hierarchy its user has chosen to publish."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field, NonNegativeInt

from dendroflow.settings import Settings

MOST_LEVELS = 3


def _checked_level(level: object) -> object:
    if str(level) not in (*map(str, range(1, MOST_LEVELS + 1)), "recommended"):
        raise ValueError(f"{level!r} is not a level from 1 to {MOST_LEVELS}, or recommended")
    return level if level == "recommended" else int(str(level))


LevelChoice = Annotated[Literal["recommended"] | int, BeforeValidator(_checked_level)]


class SelectionRequest(Settings):
    """A change of the selection. What is None stays as it is."""

    level: LevelChoice | None = None
    split: list[NonNegativeInt] | None = None
    """Further clusters to split. An empty list undoes every split."""

    def then(self, later: "SelectionRequest") -> "SelectionRequest":
        split = [*self.split, *later.split] if self.split and later.split else later.split
        return SelectionRequest(
            level=later.level or self.level, split=self.split if split is None else split
        )


class Selection(BaseModel):
    level: LevelChoice = "recommended"
    split: list[int] = Field(default=[])
    """IDs, in the order in which they were asked for."""

    def after(self, request: SelectionRequest) -> "Selection":
        split = [] if request.split == [] else [*self.split, *(request.split or [])]
        return Selection(level=request.level or self.level, split=list(dict.fromkeys(split)))
