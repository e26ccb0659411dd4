"""A variant of a source program that only counts its arithmetic, for the roofline.

It keeps what steers the counts and nothing else, and runs one iteration for many that count alike.
It is made before any pass and drops every hint, so annotations cannot change a count.
"""
