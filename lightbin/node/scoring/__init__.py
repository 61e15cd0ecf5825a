"""Taking part in scoring: the task that posts, the calls of the probe, and the predictions."""
