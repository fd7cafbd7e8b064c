"""What NuGet, Paket and the .NET SDK write, beside project files."""
