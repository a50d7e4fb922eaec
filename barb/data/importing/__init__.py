"""One general reader for the files in which platforms and spreadsheets save bars."""
