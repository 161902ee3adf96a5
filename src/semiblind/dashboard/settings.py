"""Where the dashboard listens."""

from pydantic import BaseModel, ConfigDict, Field


class DashboardSettings(BaseModel):
    """The fields start with `dashboard_` so that their variables do, too."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    dashboard_host: str = Field(
        default="127.0.0.1",
        description="Address to listen on. The page has no login: whoever reaches it can read it.",
        json_schema_extra={"flag": "--host"},
    )
    dashboard_port: int = Field(
        default=8050,
        ge=0,
        le=65535,
        description="Port to listen on. 0 takes a free one.",
        json_schema_extra={"flag": "--port"},
    )
    dashboard_allow_host: list[str] = Field(
        default=[],
        description="A host name under which the page may be opened, beside localhost. Repeatable.",
        json_schema_extra={"flag": "--allow-host", "metavar": "NAME"},
    )
