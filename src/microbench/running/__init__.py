"""The one path of every command that measures: a plan, its scheduler, and each case's outcome."""
