"""Files that land in a folder, as logical feeds."""
