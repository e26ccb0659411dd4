"""Schedules: loop annotations, bounds on sizes and settings, kept apart from a kernel's source."""
