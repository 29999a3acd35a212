"""`doctor --board`: a bench, taken through its steps one at a time."""
