"""Works out each file's table, mapping and questions."""
