"""Plans, their questions and a reviewer's edits. No I/O."""
