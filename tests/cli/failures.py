def error_line(done):
    """Return what a failed command said, which must be one line and no traceback."""
    lines = done.stderr.splitlines()
    assert done.returncode != 0, done.stdout
    assert len(lines) == 1 and lines[0].startswith("Error: "), done.stderr
    return lines[0]
