"""The one streaming reader of table files."""
