"""The project file, the result cache, background jobs and stored artifacts."""
