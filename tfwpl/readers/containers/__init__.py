"""What a table or a text comes in: compression, archives, folders and encodings."""
