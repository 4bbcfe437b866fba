"""Has the language model add other names to an intent's fields."""
