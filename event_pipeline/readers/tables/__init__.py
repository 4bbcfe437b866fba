"""Finds the header and the data among rows of cells, for text and spreadsheets alike."""
