"""Messages as text: JSON, the compact transcript, and the files of an export."""
