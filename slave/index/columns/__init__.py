"""The arrays that a segment is made of: postings and their lookup tables, and rows of bytes."""
