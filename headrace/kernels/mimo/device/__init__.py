"""The decoder's kernel and its parts."""
