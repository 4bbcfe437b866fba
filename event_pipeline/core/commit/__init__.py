"""The commit protocol, and recovery from a commit that was cut short."""
