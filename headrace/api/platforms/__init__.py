"""Which platform suits a job: a run's roofline and energy, and the ranking of devices."""
