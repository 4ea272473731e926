"""The parts of the commands that read files. Only `settings` is light enough to import at start."""
