"""The NuGet V3 protocol."""
