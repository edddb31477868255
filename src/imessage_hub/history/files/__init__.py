"""The text inside attachments: on request, and for search if the owner has turned that on."""
