"""From a scenario file and options to a `Scenario`."""
