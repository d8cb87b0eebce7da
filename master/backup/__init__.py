"""Backups: the sources, their URLs and their pages, in pieces that fit any layout.

The index is left out, since a restore builds it from the pages. `pieces` is the format,
`reading` takes a backup, and `restoring` puts one back.
"""
