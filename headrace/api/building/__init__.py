"""What a `Build` adds to the layers below it: chosen depths, off-chip streams and checked promises."""
