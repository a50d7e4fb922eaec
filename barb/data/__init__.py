"""Getting bars in: importing files, downloading, and merging them into the store."""
