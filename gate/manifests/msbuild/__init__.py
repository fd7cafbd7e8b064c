"""Project files, evaluated as far as they can be without MSBuild. Every branch that some build could take counts."""
