"""Pages for people. All are rendered here and work as plain links and forms.

The scripts in `static` only fetch the same pages, or parts of them, without a reload.
"""
