"""Where settings come from: flags or keywords, variables, and the config file."""
