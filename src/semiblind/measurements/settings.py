"""What a user may have to say about a measurement file."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator


class FileSettings(BaseModel):
    """A field `some_name` is the flag `--some-name`; `columns` is `--column`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    sheet: str | None = Field(
        default=None, description="The workbook's sheet. By default, the one that has the columns."
    )
    columns: dict[str, str] = Field(
        default={},
        description="Your name for one of our columns, such as ue=IMSI. A * stands for the AP, "
        "beam or neighbour, as in 'P_sub6_cell_*=RSRP*', and OURS=- ignores a column. "
        "Repeatable.",
        json_schema_extra={"flag": "--column", "metavar": "OURS=THEIRS"},
    )
    not_heard: list[float | str] = Field(
        default=[],
        description="What the file writes for no signal, such as 0 or -999. Repeatable.",
        json_schema_extra={"metavar": "VALUE"},
    )
    empty: Literal["not-heard", "not-measured"] | None = Field(
        default=None, description="What a row with no 28 GHz value means."
    )
    level_unit: Literal["db", "linear", "watts"] | None = Field(
        default=None,
        description="What levels are in. For decoupling, linear means milliwatts. By default dB, "
        "unless they look linear.",
    )
    time_format: str | None = Field(
        default=None,
        description="How times are written: a pattern such as '%d/%m/%Y %H:%M:%S', or the unit "
        "of numbers: s, ms, us, ns or days.",
    )
    join_window_s: float | None = Field(
        default=None,
        ge=0,
        allow_inf_nan=False,
        description="A UE's rows up to so long after a report's first are part of it. By "
        "default 0.1, or less for a UE that reports fast.",
    )

    @field_validator("not_heard", mode="before")
    @classmethod
    def _from_one(cls, given: Any) -> Any:
        return [given] if isinstance(given, str | int | float) else given or []


DEFAULTS = FileSettings()
