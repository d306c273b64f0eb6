"""Rules as plain data, and as YAML files for people to edit."""
