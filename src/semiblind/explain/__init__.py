"""Why a scope is doing badly, in words, from what its worker has published."""
