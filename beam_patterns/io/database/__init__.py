"""Reading and writing tables of SQLite and PostgreSQL."""
