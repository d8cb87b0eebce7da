"""The JSON API. Each route is declared once, in `operations`' terms, by its types.

Those types parse the request, and `openapi` describes the API from them.
"""
