"""Reading: people, conversations, timelines, search, attachments, catch-up and export."""
