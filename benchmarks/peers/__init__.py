"""The other contenders. Each runs as `python -m MODULE APP SERVERS PREFIX MODEL_FILE`."""
