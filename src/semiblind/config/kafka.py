"""The connection settings of a program that is not one of our commands."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from semiblind.config.file import Given, settings_in
from semiblind.config.sources import Sources, is_repeatable, variable_name
from semiblind.kafka.settings import KafkaSettings


def kafka_settings(given: Mapping[str, Any]) -> KafkaSettings:
    """Keywords over variables over the file that `config` or SEMIBLIND_CONFIG names.

    A keyword that is None counts as not given. The file's other settings are left to the commands.
    """
    fields = KafkaSettings.model_fields
    keywords = {name: value for name, value in given.items() if value is not None}
    path = keywords.pop("config", os.environ.get(variable_name("config")))
    variables = {
        name: Given(text.split() if is_repeatable(field) else text, variable_name(name))
        for name, field in fields.items()
        if (text := os.environ.get(variable_name(name)))
    }
    direct = variables | settings_in(keywords, fields, where="")
    return Sources(direct, Path(path) if path else None).settings(KafkaSettings)
