"""licensestream: the licence of every NuGet package version, and why."""
