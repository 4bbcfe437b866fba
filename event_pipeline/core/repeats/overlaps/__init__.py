"""Files that repeat some of their partner's earlier rows."""
