"""Settings, wire formats and adapters that the services share."""
