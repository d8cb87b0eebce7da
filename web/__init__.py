"""The web node: search page, stored copies, admin and the JSON API.

It keeps no state, and asks the master for everything. A request passes from `server` (HTTP)
through `gate` (who may ask, and how often) to the Flask application of `app`, whose routes
are in `api` and `pages`. Start reading at `node`.
"""
