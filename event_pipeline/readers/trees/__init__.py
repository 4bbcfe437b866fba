"""What the formats with nested records share."""
